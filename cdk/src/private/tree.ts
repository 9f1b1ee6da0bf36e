import { Stack, Stage } from 'aws-cdk-lib';
import { IConstruct } from 'constructs';

/** References, dependencies and aspects all end at the edge of a stage. An app is one too. */
export function stageOf(construct: IConstruct): IConstruct {
  return Stage.of(construct) ?? construct.node.root;
}

export function constructsInStageOf(construct: IConstruct): IConstruct[] {
  const stage = stageOf(construct);
  return stage.node.findAll().filter((other) => stageOf(other) === stage);
}

/** The stack that is deployed, where the construct's own may be nested. */
export function topLevelStackOf(construct: IConstruct): Stack {
  const stack = Stack.of(construct);
  return stack.nestedStackParent ? topLevelStackOf(stack.nestedStackParent) : stack;
}
