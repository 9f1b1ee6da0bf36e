import { Reference, Stack, Token, Tokenization, aws_ecs as ecs } from 'aws-cdk-lib';

export const FARGATE_PROVIDERS = ['FARGATE', 'FARGATE_SPOT'];

export type ResourceKind = 'cluster' | 'capacity-provider';

/** The bare name, from a name or an ARN. A value known only at deployment comes back as it is. */
export function nameOf(kind: ResourceKind, nameOrArn: string): string {
  const [first, name = first] = nameOrArn.trim().split(`:${kind}/`);
  return name;
}

/**
 * A value that is equal for all spellings of one provider: its name, its ARN and a reference to it.
 * Undefined for a parameter or an import, which could be any provider.
 */
export function providerIdentity(nameOrArn: string): string | undefined {
  const name = nameOf('capacity-provider', nameOrArn);
  if (!Token.isUnresolved(name)) return name;
  const token = Tokenization.reverseString(name).firstToken;
  if (token && Reference.isReference(token) && token.target instanceof ecs.CfnCapacityProvider) {
    return token.target.name ?? token.target.node.path;
  }
  return undefined;
}

/** Faults of a name or ARN that a person typed. */
export function nameFaults(
  stack: Stack,
  property: string,
  kind: ResourceKind,
  nameOrArn: string,
): string[] {
  const name = nameOf(kind, nameOrArn);
  if (!Token.isUnresolved(name) && !/^[\w-]{1,255}$/.test(name)) {
    return [
      `${property} '${nameOrArn}' is not the name or ARN of a ${kind.replace('-', ' ')}. ` +
        'A name has 1 to 255 letters, digits, hyphens and underscores.',
    ];
  }
  return foreignArnFaults(stack, property, nameOrArn);
}

/** The function works in its own account and Region only. */
export function foreignArnFaults(stack: Stack, property: string, value: string): string[] {
  const arn = /^arn:[^:]*:[^:]*:([^:]*):([^:]*):/.exec(value.trim());
  if (!arn || mayShareEnvironment(stack, { region: arn[1], account: arn[2] })) return [];
  return [`${property} '${value}' is in another account or Region. Deploy this stack there.`];
}

interface Environment {
  readonly account: string;
  readonly region: string;
}

export function mayShareEnvironment(a: Environment, b: Environment): boolean {
  return !knownToDiffer(a.account, b.account) && !knownToDiffer(a.region, b.region);
}

export function knownToDiffer(a: string, b: string): boolean {
  return !Token.isUnresolved(a) && !Token.isUnresolved(b) && a !== b;
}
