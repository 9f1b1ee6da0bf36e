import { CfnResource, Stack, Token } from 'aws-cdk-lib';
import { Construct, IDependable } from 'constructs';
import { CommonOptions } from '../options';
import { knownToDiffer } from './names';
import { Policies } from './policies';
import { rangeFaults } from './range';
import { warnIfRetained } from './retention';
import { StackFunction } from './stack-function';

export const DEFAULT_SERVICE_TIMEOUT_SECONDS = 3600;
export const MAX_TIMEOUT_SECONDS = 14400;

interface CustomResourceProps {
  readonly type: string;
  readonly options: CommonOptions;
  readonly properties: Record<string, unknown>;
  /** The policies that the resource needs. Not called for a shared function. */
  readonly policies: (policies: Policies) => IDependable[];
}

/** One of the function's resources. CDK's `CustomResource` refuses timeouts above an hour. */
export class CustomResource extends CfnResource {
  /** Absent with a shared function. */
  public readonly stackFunction?: StackFunction;

  constructor(scope: Construct, id: string, props: CustomResourceProps) {
    const serviceToken = sharedToken(props.options);
    const stackFunction =
      serviceToken === undefined
        ? StackFunction.of(scope, props.options.functionOptions)
        : undefined;
    super(scope, id, {
      type: props.type,
      properties: {
        ServiceToken: serviceToken ?? stackFunction?.handler.functionArn,
        ServiceTimeout: props.options.serviceTimeout?.toSeconds(),
        ...props.properties,
      },
    });
    this.stackFunction = stackFunction;
    if (stackFunction) {
      this.node.addDependency(stackFunction.basePolicy, ...props.policies(stackFunction.policies));
    }
    this.node.addValidation({
      validate: () => {
        warnIfRetained(this);
        return [];
      },
    });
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
    ...(options.functionOptions && sharedToken(options)
      ? [
          "functionOptions has no effect with serviceToken. Set them on the shared function's stack.",
        ]
      : []),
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
