import { allowDigestMismatchAnnotation } from '../release/chart.ts';
import { inputsDigest } from '../release/digests.ts';
import type { KubeObject } from '../release/object.ts';
import type { ReleaseSpec } from '../release/spec.ts';
import { digestOf } from '../util/json.ts';
import type { Dialect, Inputs } from './dialect.ts';

/** A resource's spec, with what helmq's own annotations add to it in every dialect. */
export async function readSpec(dialect: Dialect, resource: KubeObject, inputs: Inputs): Promise<ReleaseSpec> {
  const spec = await dialect.readSpec(resource, inputs);
  if (resource.metadata.annotations?.[allowDigestMismatchAnnotation] !== 'true') return spec;
  return { ...spec, chart: { ...spec.chart, rules: { ...spec.chart.rules, allowDigestMismatch: true } } };
}

/** An annotation changes no generation, so it has to count as an input to clear the failure that it answers. */
export function digestOfInputs(resource: Parameters<typeof inputsDigest>[0], spec: ReleaseSpec): string {
  const digest = inputsDigest(resource, spec);
  return spec.chart.rules?.allowDigestMismatch ? digestOf([digest, allowDigestMismatchAnnotation]) : digest;
}
