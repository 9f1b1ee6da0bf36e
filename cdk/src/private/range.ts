import { Token } from 'aws-cdk-lib';

export function isKnown(value: number | undefined): value is number {
  return value !== undefined && !Token.isUnresolved(value);
}

/** An omitted value, and one known only at deployment, pass. */
export function rangeFaults(
  property: string,
  value: number | undefined,
  minimum: number,
  maximum: number,
): string[] {
  if (!isKnown(value) || (Number.isInteger(value) && value >= minimum && value <= maximum)) {
    return [];
  }
  return [`${property} must be a whole number from ${minimum} to ${maximum}, not ${value}.`];
}
