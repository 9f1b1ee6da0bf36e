import { Fn, Stack, Token } from 'aws-cdk-lib';
import { FARGATE_PROVIDERS, nameFaults, nameOf, providerIdentity } from './names';
import { referenceIfDeclared } from './references';
import { MAX_PROVIDERS, Strategy } from './strategy';

/** Providers in the order given, without blanks or repeats. */
export class ProviderList {
  private readonly byIdentity = new Map<string, string>();
  private hasDeployTimeList = false;

  public add(providers: string[]): this {
    if (Token.isUnresolved(providers)) {
      this.hasDeployTimeList = true;
      return this.add([Fn.join(',', providers)]);
    }
    for (const provider of providers.map((name) => name.trim()).filter((name) => name !== '')) {
      const identity = providerIdentity(provider) ?? provider;
      // A reference also orders the provider before us, so it wins over the provider's fixed name.
      const isReference = Token.isUnresolved(nameOf('capacity-provider', provider));
      if (isReference || !this.byIdentity.has(identity)) this.byIdentity.set(identity, provider);
    }
    return this;
  }

  public get names(): string[] {
    return [...this.byIdentity.values()];
  }

  public has(provider: string): boolean {
    return this.byIdentity.has(providerIdentity(provider) ?? provider.trim());
  }

  /** A parameter or an import, in the list or as `provider`, could turn out to be any provider. */
  public mayHave(provider: string): boolean {
    const isUnknown = (name: string): boolean => providerIdentity(name) === undefined;
    return this.has(provider) || this.names.some((name) => isUnknown(name) || isUnknown(provider));
  }

  public get hasHosts(): boolean {
    return this.names.some(
      (name) => !FARGATE_PROVIDERS.includes(nameOf('capacity-provider', name)),
    );
  }

  public render(stack: Stack): string[] | undefined {
    const names = this.names.map((name) => referenceIfDeclared(stack, 'capacity-provider', name));
    if (names.length === 0) return undefined;
    // CloudFormation has no function that concatenates lists, only ones that join and split text.
    return this.hasDeployTimeList ? Fn.split(',', names.join(',')) : names;
  }

  public faults(stack: Stack, defaultStrategy: Strategy): string[] {
    const faults = this.names.flatMap((name) =>
      nameFaults(stack, 'capacityProviders', 'capacity-provider', name),
    );
    if (this.names.length > MAX_PROVIDERS) {
      faults.push(`There are ${this.names.length} providers. A cluster takes ${MAX_PROVIDERS}.`);
    }
    // A parameter in the list could turn out to be the provider that seems to be missing.
    if (this.names.some((name) => providerIdentity(name) === undefined)) return faults;
    for (const item of defaultStrategy) {
      const identity = providerIdentity(item.capacityProvider);
      if (identity && !this.byIdentity.has(identity)) {
        faults.push(
          `defaultCapacityProviderStrategy names '${identity}', which this construct doesn't ` +
            'attach. Add the provider to the construct.',
        );
      }
    }
    return faults;
  }
}
