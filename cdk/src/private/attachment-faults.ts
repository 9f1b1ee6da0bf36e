// Faults in what one `ClusterCapacityProviders` was given.
import { Stack } from 'aws-cdk-lib';
import { ClusterCapacityProvidersProps } from '../cluster-capacity-providers-props';
import { HandOver, OnDelete } from '../options';
import { Attachment } from './attachment';
import {
  DEFAULT_SERVICE_TIMEOUT_SECONDS,
  MAX_TIMEOUT_SECONDS,
  commonFaults,
} from './custom-resource';
import { foreignArnFaults } from './names';
import { competitorFaults, retainFaults } from './native-association';
import { isKnown, rangeFaults } from './range';
import { strategyFaults } from './strategy';
import { clusterFaults } from './target-cluster';

export function attachmentFaults(attachment: Attachment): string[] {
  const stack = Stack.of(attachment.scope);
  const environmentArn = attachment.props.computeEnvironment?.computeEnvironmentArn;
  return [
    ...commonFaults(stack, attachment.props),
    ...(environmentArn === undefined
      ? clusterFaults(stack, attachment.target.cluster)
      : foreignArnFaults(stack, 'computeEnvironment', environmentArn)),
    ...attachment.providers().faults(stack, attachment.strategy()),
    ...strategyFaults(stack, 'defaultCapacityProviderStrategy', attachment.strategy()),
    ...drainTimeoutFaults(attachment.props),
    ...handOverFaults(attachment),
    ...rivalFaults(attachment),
  ];
}

function handOverFaults(attachment: Attachment): string[] {
  const { handOver, adopt, onDelete = OnDelete.RETAIN } = attachment.props;
  if (handOver === HandOver.RETAIN) {
    return retainFaults(attachment.target, attachment.providers().names, attachment.ownStrategy);
  }
  const faults = competitorFaults(attachment.target, handOver);
  if (handOver === HandOver.ADOPT && (adopt === false || onDelete !== OnDelete.RETAIN)) {
    faults.push(
      'HandOver.ADOPT must adopt the providers, and leave them running if the deploy rolls ' +
        'back. Leave out adopt and onDelete until HandOver.DONE.',
    );
  }
  const clusterStrategy = attachment.handedOverCluster?.defaultCapacityProviderStrategy ?? [];
  if (attachment.ownStrategy.length > 0 && clusterStrategy.length > 0) {
    faults.push('The default strategy is set on both the cluster and this construct. Keep one.');
  }
  return faults;
}

/** Stacks that import one name may be meant for different accounts, so they are not compared. */
function rivalFaults(attachment: Attachment): string[] {
  return attachment
    .othersOnCluster()
    .filter(
      (other) =>
        Stack.of(other.scope) === Stack.of(attachment.scope) ||
        other.target.cluster === attachment.target.cluster,
    )
    .flatMap((other) => {
      if (attachment.props.handOver && other.props.handOver) {
        return [`${other.scope.node.path} also has handOver for this cluster. Keep one.`];
      }
      if (attachment.strategy().length > 0 && other.strategy().length > 0) {
        return [`${other.scope.node.path} also sets this cluster's default strategy. Keep one.`];
      }
      return [];
    });
}

function drainTimeoutFaults(props: ClusterCapacityProvidersProps): string[] {
  const drain = props.drainTimeout?.toSeconds();
  const total = props.serviceTimeout?.toSeconds() ?? DEFAULT_SERVICE_TIMEOUT_SECONDS;
  const faults = rangeFaults('drainTimeout in seconds', drain, 0, MAX_TIMEOUT_SECONDS);
  if (faults.length === 0 && isKnown(drain) && isKnown(total) && drain > total) {
    return [
      `drainTimeout is ${drain} seconds, but CloudFormation waits ${total}. Raise serviceTimeout.`,
    ];
  }
  return faults;
}
