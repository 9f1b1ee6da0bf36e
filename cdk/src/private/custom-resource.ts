import { CfnResource, Stack, Token, aws_lambda as lambda } from 'aws-cdk-lib';
import { Construct, IConstruct } from 'constructs';
import { CommonOptions } from '../options';
import { knownToDiffer } from './names';
import { rangeFaults } from './range';
import { StackFunction } from './stack-function';

export const DEFAULT_SERVICE_TIMEOUT_SECONDS = 3600;
export const MAX_TIMEOUT_SECONDS = 14400;

interface CustomResourceProps {
  readonly type: string;
  readonly options: CommonOptions;
  readonly properties: Record<string, unknown>;
  /** The policies that the resource needs. Not called for a shared function. */
  readonly policies: (stackFunction: StackFunction) => IConstruct[];
}

/** One of the function's resources. CDK's `CustomResource` refuses timeouts above an hour. */
export class CustomResource extends CfnResource {
  public readonly handler?: lambda.Function;

  constructor(scope: Construct, id: string, props: CustomResourceProps) {
    const serviceToken = sharedToken(props.options);
    const stackFunction = serviceToken === undefined ? StackFunction.of(scope) : undefined;
    super(scope, id, {
      type: props.type,
      properties: {
        ServiceToken: serviceToken ?? stackFunction?.handler.functionArn,
        ServiceTimeout: props.options.serviceTimeout?.toSeconds(),
        ...props.properties,
      },
    });
    if (stackFunction) {
      this.handler = stackFunction.handler;
      this.node.addDependency(stackFunction.basePolicy, ...props.policies(stackFunction));
    }
  }

  public get notes(): string {
    return this.getAtt('Notes').toString();
  }
}

export function commonFaults(stack: Stack, options: CommonOptions): string[] {
  const seconds = options.serviceTimeout?.toSeconds();
  return [
    ...rangeFaults('serviceTimeout in seconds', seconds, 1, MAX_TIMEOUT_SECONDS),
    ...tokenFaults(stack, sharedToken(options)),
  ];
}

/** An empty string, as an unset environment variable gives, is an omitted token. */
function sharedToken(options: CommonOptions): string | undefined {
  return options.serviceToken?.trim() || undefined;
}

function tokenFaults(stack: Stack, token: string | undefined): string[] {
  if (token === undefined) return [];
  const arn = /^arn:[^:]+:lambda:([^:]+):[^:]+:function:./.exec(token);
  if (!arn) {
    return Token.isUnresolved(token)
      ? []
      : [`serviceToken must be the ARN of a Lambda function, not '${token}'.`];
  }
  return knownToDiffer(arn[1], stack.region)
    ? [
        `serviceToken is in ${arn[1]}. CloudFormation needs it in this stack's Region, ${stack.region}.`,
      ]
    : [];
}
