// Flux's Kustomization, and the kustomization.yaml that kustomize-controller makes of it.
import { posix } from 'node:path';
import * as z from 'zod';
import { parseFields, withoutBlanks } from '../../dialects/fields.ts';
import { groupOf, type KubeObject } from '../../release/object.ts';
import type { Tree } from '../../sources/chart/folder.ts';
import { pathInTree } from '../../sources/chart/trees.ts';
import { type Json, type JsonObject, valueAt } from '../../util/json.ts';
import { parseResources } from '../files/documents.ts';
import { type Kustomization, readKustomization } from './kustomize-inputs.ts';
import { partsOf } from './walk.ts';

const [text, list] = [z.string(), z.array(z.custom<Json>())];

const schema = z
  .object({
    path: text,
    prune: z.boolean(),
    deletionPolicy: text,
    targetNamespace: text,
    namePrefix: text,
    nameSuffix: text,
    patches: list,
    images: list,
    components: z.array(text),
    ignoreMissingComponents: z.boolean(),
    postBuild: z
      .object({
        substitute: z.record(text, z.coerce.string()).nullable(),
        substituteFrom: z.array(z.object({ kind: text, name: text, optional: z.boolean().optional() })).nullable(),
      })
      .partial(),
  })
  .partial()
  .extend({ sourceRef: z.object({ kind: text, name: text, namespace: text.optional() }) });

export type FluxFields = z.output<typeof schema>;

export const fluxGroup = 'kustomize.toolkit.fluxcd.io';

export const isFluxKustomization = ({ apiVersion, kind }: KubeObject): boolean =>
  kind === 'Kustomization' && groupOf(apiVersion) === fluxGroup;

/** An object can opt out with a label or with an annotation. */
export const optsOutOf = ({ metadata }: KubeObject, feature: 'prune' | 'substitute'): boolean =>
  ['labels', 'annotations'].some((field) => valueAt(metadata, [field, `${fluxGroup}/${feature}`]) === 'disabled');

export const fluxFieldsOf = ({ spec }: KubeObject): FluxFields => parseFields(schema, withoutBlanks(spec), 'spec');

export async function kustomizationFor(tree: Tree, spec: Omit<FluxFields, 'sourceRef'>): Promise<Kustomization> {
  const folder = pathInTree(spec.path ?? '');
  if ((await tree.kind(folder)) !== 'folder') throw new Error(`spec.path: there is no folder ${spec.path}`);
  const { path, fields } = (await readKustomization(tree, folder)) ?? (await generated(tree, folder));
  const components = [];
  for (const component of spec.components ?? []) {
    if (!spec.ignoreMissingComponents || (await tree.kind(posix.join(folder, component)))) components.push(component);
  }
  const extended = (field: string, more: Json[] = []): JsonObject =>
    more.length > 0 ? { [field]: [fields[field] ?? [], more].flat() } : {};
  const {
    targetNamespace: namespace = fields.namespace,
    namePrefix = fields.namePrefix,
    nameSuffix = fields.nameSuffix,
  } = spec;
  return {
    path,
    fields: {
      ...{ ...fields, namespace, namePrefix, nameSuffix, buildMetadata: ['originAnnotations'] },
      ...{ ...extended('patches', spec.patches), ...extended('components', components) },
      ...extended('images', spec.images),
    },
  };
}

/** Of a folder that has none. Files that hold no resource are passed over, as a `.sourceignore` would have them. */
async function generated(tree: Tree, folder: string): Promise<Kustomization> {
  const { kustomizations, files } = await partsOf(tree, folder);
  const resources = [...kustomizations];
  for (const file of files.filter((path) => !path.endsWith('.json'))) {
    const { documents, skipped } = parseResources((await tree.read(file)).toString(), file);
    if (documents.length > 0 || skipped.some(({ reason }) => reason === 'invalid')) resources.push(file);
  }
  const fields = { resources: resources.sort().map((path) => `./${posix.relative(folder, path)}`) };
  return { path: posix.join(folder, 'kustomization.yaml'), fields };
}
