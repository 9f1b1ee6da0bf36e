import { CfnResource } from 'aws-cdk-lib';

export interface RenderedResource {
  readonly Properties?: Record<string, unknown>;
  readonly DependsOn?: string[];
  readonly DeletionPolicy?: unknown;
  readonly UpdateReplacePolicy?: unknown;
  readonly UpdatePolicy?: Record<string, unknown>;
}

/**
 * The resource as its template will have it, overrides included. CDK has no public way to ask.
 *
 * Call it only during validation: it fixes lazy values, which an aspect might yet change.
 */
export function rendered(resource: CfnResource): RenderedResource {
  const element = resource as unknown as { _toCloudFormation(): object };
  const { Resources = {} } = resource.stack.resolve(element._toCloudFormation()) as {
    Resources?: Record<string, RenderedResource>;
  };
  return Object.values(Resources).at(0) ?? {};
}

/** What `addPropertyOverride` and `addPropertyDeletionOverride` have set. Safe in an aspect. */
export function propertyOverrides(resource: CfnResource): Record<string, unknown> {
  const { rawOverrides } = resource as unknown as { rawOverrides?: RenderedResource };
  return rawOverrides?.Properties ?? {};
}

/** The logical ids that a part of a template refers to. */
export function idsIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]: [string, unknown]) => {
    const first: unknown = Array.isArray(inner) ? inner[0] : inner;
    if (typeof first !== 'string') return idsIn(inner);
    if (key === 'Ref' || key === 'Fn::GetAtt') return [first.split('.')[0], ...idsIn(inner)];
    const variables = key === 'Fn::Sub' ? [...first.matchAll(/\$\{(\w+)/g)] : [];
    return [...variables.map((match) => match[1]), ...idsIn(inner)];
  });
}
