import { Stack, Stage } from 'aws-cdk-lib';
import { IConstruct } from 'constructs';

type Class<T> = abstract new (...args: never[]) => T;

/** References, dependencies and aspects all end at the edge of a stage. An app is one too. */
export function stageOf(construct: IConstruct): IConstruct {
  return Stage.of(construct) ?? construct.node.root;
}

/** Every construct of a type under `scope`, but not in a further stage. */
export function findUnder<T>(scope: IConstruct, type: Class<T>): T[] {
  const found: T[] = [];
  const visit = (construct: IConstruct): void => {
    if (construct instanceof type) found.push(construct);
    construct.node.children.filter((child) => !Stage.isStage(child)).forEach(visit);
  };
  visit(scope);
  return found;
}

export function findInStage<T>(member: IConstruct, type: Class<T>): T[] {
  return findUnder(stageOf(member), type);
}

/** The stack that is deployed, where the construct's own may be nested. */
export function topLevelStackOf(construct: IConstruct): Stack {
  const stack = Stack.of(construct);
  return stack.nestedStackParent ? topLevelStackOf(stack.nestedStackParent) : stack;
}

/** Whether one `cdk deploy` of a top-level stack covers both. */
export function deployTogether(a: IConstruct, b: IConstruct): boolean {
  return topLevelStackOf(a) === topLevelStackOf(b);
}

/** A value for each stage, made when it is first asked for. */
export function perStage<T>(make: (stage: IConstruct) => T): (member: IConstruct) => T {
  const values = new WeakMap<IConstruct, T>();
  return (member) => {
    const stage = stageOf(member);
    const value = values.get(stage) ?? make(stage);
    values.set(stage, value);
    return value;
  };
}
