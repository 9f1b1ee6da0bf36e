import { Lazy, Reference, Stack, Tokenization, aws_ecs as ecs } from 'aws-cdk-lib';
import { IConstruct } from 'constructs';
import { ResourceKind, nameOf } from './names';

/**
 * A reference, if the stack turns out to declare something of that name, and otherwise `nameOrArn`.
 * CloudFormation orders resources by references only, so with a name it could delete them at once.
 */
export function referenceIfDeclared(stack: Stack, kind: ResourceKind, nameOrArn: string): string {
  const name = nameOf(kind, nameOrArn);
  const hasName = (found: IConstruct): found is ecs.CfnCluster | ecs.CfnCapacityProvider =>
    kind === 'cluster'
      ? found instanceof ecs.CfnCluster && found.clusterName === name
      : found instanceof ecs.CfnCapacityProvider && found.name === name;
  return Lazy.uncachedString({
    produce: () =>
      stack.node
        .findAll()
        .filter(hasName)
        // One with a condition may not be there to refer to.
        .find((found) => found.stack === stack && !found.cfnOptions.condition)?.ref ?? nameOrArn,
  });
}

/** The resources that a value refers to. */
export function referencedBy(value: string): IConstruct[] {
  return Tokenization.reverseString(value)
    .tokens.filter((token) => Reference.isReference(token))
    .map((reference) => reference.target);
}
