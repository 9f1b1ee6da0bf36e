// Dependencies that we add on the user's behalf. None of them may make a cycle.
import { CfnResource, Stack } from 'aws-cdk-lib';
import { IConstruct } from 'constructs';
import { addStackDependency, removeResourceDependency } from './compat';
import { idsIn, rendered } from './rendered';
import { deployTogether, findUnder, perStage, topLevelStackOf } from './tree';

interface Edge {
  readonly later: CfnResource;
  readonly earlier: CfnResource;
  /** Called if the edge is given up. */
  readonly onCycle?: () => void;
}

/** Creates `later` after `earlier`, in any stack of the stage, or else calls `onCycle`. */
export function createAfter(later: CfnResource, earlier: CfnResource, onCycle: () => void): void {
  const edges = edgesOf(later);
  if (deployTogether(later, earlier)) {
    const edge = inOneTemplate(later, earlier);
    edge.later.node.addDependency(edge.earlier);
    edges.needed.push({ ...edge, onCycle });
  } else {
    edges.betweenStacks.push({ later, earlier, onCycle });
  }
}

/** Deletes the resources under `kept` after `resource`, where they deploy together and can be. */
export function outlast(kept: IConstruct[], resource: CfnResource): void {
  for (const earlier of kept.flatMap((construct) => findUnder(construct, CfnResource))) {
    if (earlier === resource || !deployTogether(earlier, resource)) continue;
    const edge = inOneTemplate(resource, earlier);
    // One with a condition may not be there to depend on.
    if (edge.earlier.cfnOptions.condition) continue;
    edge.later.node.addDependency(edge.earlier);
    edgesOf(resource).wished.push(edge);
  }
}

/**
 * References are known only after aspects have run, and a nested stack's template is hashed before
 * validation. So an edge within a deployment is added at once, and taken back if it closed a cycle.
 */
const edgesOf = perStage((stage) => {
  const edges = { wished: [] as Edge[], needed: [] as Edge[], betweenStacks: [] as Edge[] };
  stage.node.addValidation({
    validate(): string[] {
      const graph = new TemplateGraph();
      // Where edges of both kinds form a cycle, the first to be looked at gives way.
      for (const edge of [...edges.wished, ...edges.needed]) {
        if (!graph.needs(edge.earlier, edge.later)) continue;
        graph.remove(edge);
        edge.onCycle?.();
      }
      edges.betweenStacks.forEach(linkStacks);
      return [];
    },
  });
  return edges;
});

/** Between nested stacks, the dependency belongs in the nearest template that holds both ends. */
function inOneTemplate(from: CfnResource, to: CfnResource): Edge {
  for (const later of withEnclosingStacks(from)) {
    const earlier = withEnclosingStacks(to).find(({ stack }) => stack === later.stack);
    if (earlier) return { later, earlier };
  }
  throw new Error(`${from.node.path} and ${to.node.path} have no stack in common.`);
}

function withEnclosingStacks(resource: CfnResource): CfnResource[] {
  const enclosing = resource.stack.nestedStackResource;
  return enclosing ? [resource, ...withEnclosingStacks(enclosing)] : [resource];
}

function linkStacks(edge: Edge): void {
  const [later, earlier] = [edge.later, edge.earlier].map(topLevelStackOf);
  if (reaches(earlier, later, (stack) => stack.dependencies)) {
    edge.onCycle?.();
  } else {
    addStackDependency(later, earlier, `${edge.later.node.path} needs capacity providers`);
  }
}

function reaches<T>(start: T, goal: T, next: (from: T) => Iterable<T>): boolean {
  // A set's iterator also visits what is added on the way.
  const seen = new Set([start]);
  for (const from of seen) for (const to of next(from)) seen.add(to);
  return seen.has(goal);
}

/** What each resource waits for in its template. Only resources that are asked about are rendered. */
class TemplateGraph {
  private readonly byLogicalId = new Map<Stack, Map<string, CfnResource>>();
  private readonly needed = new Map<CfnResource, Set<CfnResource>>();

  public needs(resource: CfnResource, other: CfnResource): boolean {
    return reaches(resource, other, (from) => this.neededBy(from));
  }

  public remove({ later, earlier }: Edge): void {
    removeResourceDependency(later, earlier);
    this.needed.delete(later);
  }

  private neededBy(resource: CfnResource): Set<CfnResource> {
    let needed = this.needed.get(resource);
    if (!needed) {
      const { DependsOn = [], ...rest } = rendered(resource);
      const resources = this.resourcesOf(resource.stack);
      needed = new Set(
        idsIn(rest)
          .concat(DependsOn)
          .flatMap((id) => resources.get(id) ?? []),
      );
      this.needed.set(resource, needed);
    }
    return needed;
  }

  private resourcesOf(stack: Stack): Map<string, CfnResource> {
    let resources = this.byLogicalId.get(stack);
    if (!resources) {
      const own = findUnder(stack, CfnResource).filter((resource) => resource.stack === stack);
      resources = new Map(own.map((found) => [stack.resolve(found.logicalId) as string, found]));
      this.byLogicalId.set(stack, resources);
    }
    return resources;
  }
}
