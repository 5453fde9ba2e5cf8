// What a HelmChart can ask of helmq although its spec has no field for it.
import * as z from 'zod';
import { ReleaseError } from '../../failures/failure.ts';
import { allowDigestMismatchAnnotation } from '../../release/chart.ts';
import { conditionsOf } from '../../release/conditions.ts';
import type { ObjectMeta } from '../../release/object.ts';
import type { Dependencies } from '../dependencies.ts';
import { declarationAnnotation, disownAnnotation } from '../dialect.ts';
import { nameField, namespaceField } from '../fields.ts';
import { helmCharts } from './schema.ts';

const prefix = 'helmq.dev/';

/** k3s's own controller leaves a HelmChart alone if this names another. */
export const managedByAnnotation = 'helmcharts.cattle.io/managed-by';

const flag = z.enum(['true', 'false'], 'must be "true" or "false"').transform((text) => text === 'true');

const references = z
  .string('must be text')
  .transform((text) =>
    text
      .split(/[\s,]+/)
      .filter(Boolean)
      .map((item) => item.split('/').reverse()),
  )
  .refine(
    (items) => items.every((parts) => z.tuple([nameField, namespaceField.optional()]).safeParse(parts).success),
    'must be names of HelmCharts, each as NAME or NAMESPACE/NAME, with commas between them',
  );

const schema = z
  .object({
    drift: z.enum(['warn', 'repair', 'off'], 'must be warn, repair or off'),
    wait: flag,
    rollback: flag,
    'skip-crds': flag,
    'aws-login': flag,
    'depends-on': references,
  })
  .partial();

function ownAnnotations({ annotations = {} }: ObjectMeta): Record<string, unknown> {
  const own = Object.entries(annotations).filter(([name]) => name.startsWith(prefix));
  return Object.fromEntries(own.map(([name, text]) => [name.slice(prefix.length), text]));
}

/** Fails with a message that names each annotation at fault. */
export function readAnnotations(metadata: ObjectMeta): z.output<typeof schema> {
  const { data, error } = schema.safeParse(ownAnnotations(metadata));
  if (data) return data;
  const faults = error.issues.map(({ path, message }) => `annotation ${prefix}${String(path[0])}: ${message}`);
  throw new ReleaseError('Permanent', faults.join('; '), { step: 'spec' });
}

/** They are likely to be typing errors, but earlier versions of helmq let them pass. */
export function unknownAnnotations(metadata: ObjectMeta): string[] {
  return Object.keys(ownAnnotations(metadata))
    .filter((name) => !Object.hasOwn(schema.shape, name))
    .map((name) => prefix + name)
    .filter((name) => ![disownAnnotation, declarationAnnotation, allowDigestMismatchAnnotation].includes(name));
}

export const dependencies: Dependencies = {
  type: helmCharts,
  field: `annotation ${prefix}depends-on`,
  isInMetadata: true,
  of({ metadata }) {
    const items = references.safeParse(ownAnnotations(metadata)['depends-on']).data ?? [];
    return items.map(([name = '', namespace = metadata.namespace ?? '']) => ({ namespace, name }));
  },
  isReady(chart) {
    const { generation } = chart.metadata;
    // k3s's own CRD drops the generation.
    const { status, observedGeneration = generation } = conditionsOf(chart).find(({ type }) => type === 'Ready') ?? {};
    return status === 'True' && observedGeneration === generation;
  },
};
