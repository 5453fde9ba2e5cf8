import * as z from 'zod';
import { ReleaseError } from '../failures/failure.ts';
import { type JsonObject, toJson } from '../util/json.ts';

const text = z.string().optional();
const target = z.strictObject({
  group: text,
  version: text,
  kind: text,
  name: text,
  namespace: text,
  labelSelector: text,
  annotationSelector: text,
});
const body = z
  .union([z.string(), z.looseObject({}), z.array(z.unknown())], 'expected an inline patch')
  .transform((patch) => (typeof patch === 'string' ? patch : toJson(patch)));
const options = z.strictObject({ allowNameChange: z.boolean().optional(), allowKindChange: z.boolean().optional() });

const schema = z.strictObject({
  patches: z.array(z.strictObject({ patch: body, target: target.optional(), options: options.optional() })).default([]),
  patchesStrategicMerge: z.array(body).default([]),
  patchesJson6902: z.array(z.strictObject({ patch: body, target })).default([]),
  images: z.array(z.strictObject({ name: z.string(), newName: text, newTag: text, digest: text })).default([]),
});

/** The kustomization file for a tenant's patches and images. It can name no file or URL but `resource`. */
export function kustomizationFor(input: JsonObject, resource: string, origin: string): object {
  const result = schema.safeParse(input);
  if (!result.success) {
    const faults = result.error.issues.map((issue) => {
      const path = issue.path.length > 0 ? `${z.core.toDotPath(issue.path)}: ` : '';
      return path + (issue.code === 'unrecognized_keys' ? `${issue.keys.join(', ')} is not allowed` : issue.message);
    });
    throw new ReleaseError('Permanent', `${origin}: ${faults.join('; ')}`);
  }
  const { patches, patchesStrategicMerge, patchesJson6902, images } = result.data;
  return {
    apiVersion: 'kustomize.config.k8s.io/v1beta1',
    kind: 'Kustomization',
    resources: [resource],
    sortOptions: { order: 'fifo' },
    // Under its own key, a strategic merge patch that does not parse is taken for a path or URL.
    patches: [...patchesStrategicMerge.map((patch) => ({ patch })), ...patches, ...patchesJson6902],
    images,
  };
}
