// Orders the custom resource against what runs on its hosts.
import { Aspects, CfnResource, Stack, aws_ecs as ecs } from 'aws-cdk-lib';
import { IConstruct } from 'constructs';
import { Attachment } from './attachment';
import { createAfter, outlast } from './precedence';
import { referencedBy } from './references';
import { deployTogether, findInStage, stageOf } from './tree';
import { User, asUserOf } from './users';
import { warn } from './warn';

/**
 * What uses the providers is created after they are attached, and deleted before they drain. What
 * the last tasks of a drain still need is deleted after it.
 */
export function orderServices(resource: CfnResource, attachment: Attachment): void {
  // An aspect, because services may be added later.
  Aspects.of(stageOf(resource)).add({
    visit(construct: IConstruct): void {
      if (construct === resource && attachment.providers().hasHosts) {
        outlast(taskDefinitionsOfJobs(resource), resource);
      }
      const user = asUserOf(attachment.target, construct);
      if (!user) return;
      if (user.demand.kind === 'daemon') {
        if (attachment.providers().hasHosts) {
          outlast([user.resource, ...taskDefinitionOf(user.resource)], resource);
        }
      } else if (suppliersOf(user, attachment).includes(attachment)) {
        createAfter(user.resource, resource, () => {
          warn(
            user.resource,
            'deployedFirst',
            `This can't wait for ${resource.node.path}, which is deployed after it. If it needs ` +
              'those providers, move it to that stack or a later one, and let nothing that they ' +
              'need depend on it.',
          );
        });
      }
    },
  });
}

/** The constructs on the cluster whose provider, default or hosts the user may run on. */
function suppliersOf({ resource, demand }: User, attachment: Attachment): Attachment[] {
  const all = [attachment, ...attachment.othersOnCluster()];
  const withHosts = (): Attachment[] => all.filter((one) => one.providers().hasHosts);
  switch (demand.kind) {
    case 'providers':
      return demand.names.flatMap((name) =>
        nearest(
          resource,
          all.filter((one) => one.providers().has(name)),
          all.filter((one) => one.providers().mayHave(name)),
        ),
      );
    case 'default':
      // On a cluster with no default, ECS falls back to launch type EC2.
      return nearest(
        resource,
        all.filter((one) => one.strategy().length > 0),
        withHosts(),
      );
    case 'hosts':
      return nearest(resource, withHosts());
    case 'unknown':
      return nearest(resource, all);
    default:
      return [];
  }
}

/**
 * Takes the first choice that isn't empty. Stacks that share a cluster stay independent, so one
 * that has a fitting construct of its own waits for no other.
 */
function nearest(user: CfnResource, ...choices: Attachment[][]): Attachment[] {
  const fitting = choices.find((choice) => choice.length > 0) ?? [];
  const circles = [
    fitting.filter(({ scope }) => Stack.of(scope) === user.stack),
    fitting.filter(({ scope }) => deployTogether(scope, user)),
  ];
  return circles.find((circle) => circle.length > 0) ?? fitting;
}

/** A task definition that no service uses is for standalone tasks, whatever launches them. */
function taskDefinitionsOfJobs(resource: CfnResource): IConstruct[] {
  const ofServices = new Set(findInStage(resource, ecs.CfnService).flatMap(taskDefinitionOf));
  return findInStage(resource, ecs.CfnTaskDefinition)
    .filter(({ requiresCompatibilities: kinds }) => !kinds || kinds.includes('EC2'))
    .map(withRolesAndLogs)
    .filter(([definition]) => !ofServices.has(definition))
    .flat();
}

function taskDefinitionOf(service: CfnResource): IConstruct[] {
  const arn = (service as Partial<ecs.CfnService>).taskDefinition ?? '';
  return referencedBy(arn).flatMap(withRolesAndLogs);
}

/** A definition refers to its roles but not to their policies, which could otherwise go first. */
function withRolesAndLogs(definition: IConstruct): IConstruct[] {
  const owner = definition.node.scope;
  if (!(owner instanceof ecs.TaskDefinition)) return [definition];
  return [owner, owner.taskRole, owner.executionRole ?? []].flat();
}
