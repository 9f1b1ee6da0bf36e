import { Stack, aws_ecs as ecs } from 'aws-cdk-lib';
import { Construct, IConstruct } from 'constructs';
import { foreignArnFaults, mayShareEnvironment, nameFaults, nameOf } from './names';
import { findInStage } from './tree';

/** The cluster that a construct works on, which the rest of the app may spell in other ways. */
export class TargetCluster {
  public readonly name: string;
  public readonly arn: string;
  /** The cluster, if this app declares it and it was passed as such. */
  public readonly owned?: ecs.Cluster;
  private spellings?: Set<string>;

  constructor(
    public readonly scope: Construct,
    public readonly cluster: ecs.ICluster,
  ) {
    this.owned = ecs.Cluster.isCluster(cluster) ? cluster : undefined;
    this.name = nameOf('cluster', cluster.clusterName);
    // An import builds its ARN from whatever it was given as the name.
    this.arn =
      this.name === cluster.clusterName
        ? cluster.clusterArn
        : cluster.stack.formatArn({ service: 'ecs', resource: 'cluster', resourceName: this.name });
  }

  /** Whether `nameOrArn`, as `user` gives it, means this cluster. Ask once the app is complete. */
  public isNamedBy(user: IConstruct, nameOrArn: unknown): boolean {
    this.spellings ??= this.findSpellings();
    return (
      typeof nameOrArn === 'string' &&
      this.spellings.has(nameOf('cluster', nameOrArn)) &&
      this.mayBeReachedFrom(user)
    );
  }

  public mayBeReachedFrom(construct: IConstruct): boolean {
    return mayShareEnvironment(Stack.of(construct), Stack.of(this.scope));
  }

  private findSpellings(): Set<string> {
    const given = spellingsOf(this.cluster);
    // What this stack imports by name, another may declare.
    const declared = findInStage(this.scope, ecs.Cluster)
      .filter((cluster) => this.mayBeReachedFrom(cluster))
      .map(spellingsOf)
      .filter((spellings) => spellings.some((spelling) => given.includes(spelling)));
    return new Set([...given, ...declared.flat()]);
  }
}

function spellingsOf(cluster: ecs.ICluster): string[] {
  const spellings = [cluster.clusterName, cluster.clusterArn];
  const resource = cluster.node.defaultChild;
  if (resource instanceof ecs.CfnCluster) {
    spellings.push(resource.ref, resource.attrArn, resource.clusterName ?? resource.ref);
  }
  return spellings.map((spelling) => nameOf('cluster', spelling));
}

export function clusterFaults(stack: Stack, cluster: ecs.ICluster): string[] {
  const faults = [
    ...nameFaults(stack, 'cluster', 'cluster', cluster.clusterName),
    ...foreignArnFaults(stack, 'cluster', cluster.clusterArn),
  ];
  if (faults.length === 0 && !mayShareEnvironment(stack, cluster.env)) {
    return [
      `cluster ${cluster.node.path} is in another account or Region. Deploy this stack there.`,
    ];
  }
  return faults;
}
