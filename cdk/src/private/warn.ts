import { Annotations } from 'aws-cdk-lib';
import { IConstruct } from 'constructs';

/** A warning that the user can acknowledge as `cdk-cluster-capacity-providers:<id>`. */
export function warn(construct: IConstruct, id: string, message: string): void {
  Annotations.of(construct).addWarningV2(`cdk-cluster-capacity-providers:${id}`, message);
}
