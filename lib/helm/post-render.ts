import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ReleaseError } from '../failures/failure.ts';
import type { JsonObject } from '../util/json.ts';
import { identityOf, type KubeObject, type ObjectMeta, refOf } from '../release/object.ts';
import type { PostRender } from '../release/spec.ts';
import type { Settings } from '../settings/settings.ts';
import { kustomizationFor } from './kustomization.ts';
import { formatManifest, type ManifestObject, parseManifest } from './manifest.ts';
import { ProgramFailed, runLimited } from './process.ts';
import { inScratchFolder } from './scratch.ts';

interface Options {
  settings: Settings;
  signal: AbortSignal;
}

const inputFile = 'rendered.yaml';
/** Follows an object through kustomize, which drops comments and may rename it. */
const indexAnnotation = 'helmq.dev/post-render-index';
const maxErrorLength = 4000;

/** Runs each kustomization in turn, then sets the labels and annotations on each object itself, not on its Pods. */
export async function postRender(
  objects: ManifestObject[],
  { kustomizations, labels, annotations }: PostRender,
  options: Options,
): Promise<ManifestObject[]> {
  let result = objects;
  for (const [index, kustomization] of kustomizations.entries()) {
    result = await kustomize(result, kustomization, `postRenderers[${index}]`, options);
  }
  return result.map((item) => ({
    ...item,
    object: adding(adding(item.object, 'labels', labels), 'annotations', annotations),
  }));
}

function adding(object: KubeObject, field: 'labels' | 'annotations', entries: Record<string, string>): KubeObject {
  if (Object.keys(entries).length === 0) return object;
  return { ...object, metadata: { ...object.metadata, [field]: { ...object.metadata[field], ...entries } } };
}

async function kustomize(
  objects: ManifestObject[],
  input: JsonObject,
  origin: string,
  options: Options,
): Promise<ManifestObject[]> {
  const kustomization = kustomizationFor(input, inputFile, origin);
  if (objects.length === 0) return objects;
  const marked = objects.map(({ object }, index) => ({ object: mark(object, index) }));
  try {
    const output = await inScratchFolder(async (cwd) => {
      await writeFile(join(cwd, inputFile), formatManifest(marked));
      await writeFile(join(cwd, 'kustomization.yaml'), JSON.stringify(kustomization));
      return runLimited('kustomize', ['build', '.'], { ...options, cwd, env: { HOME: cwd } });
    });
    return parseManifest(output).map(({ object }) => unmark(object, objects));
  } catch (error) {
    if (error instanceof ReleaseError) throw new ReleaseError(error.kind, `${origin}: ${error.message}`);
    if (!(error instanceof ProgramFailed)) throw error;
    const reason = error.stderr
      .replace(/^Error: /, '')
      .replaceAll('\n', ' ')
      .trim();
    // The half of a secret would no longer be recognised and masked, so the cut falls between words.
    const shown =
      reason.length > maxErrorLength ? reason.slice(0, maxErrorLength).replace(/\S{0,200}$/, '...') : reason;
    throw new ReleaseError('Permanent', `${origin}: ${shown}`);
  }
}

/** kustomize refuses an object without a name, such as a hook with `generateName`. */
function standInName({ generateName = '' }: ObjectMeta, index: number): string {
  return `${generateName}unnamed-${index}`;
}

function mark(object: KubeObject, index: number): KubeObject {
  const metadata = { ...object.metadata, name: object.metadata.name || standInName(object.metadata, index) };
  return adding({ ...object, metadata }, 'annotations', { [indexAnnotation]: String(index) });
}

function unmark(object: KubeObject, inputs: ManifestObject[]): ManifestObject {
  const { annotations: { [indexAnnotation]: marker, ...annotations } = {}, ...metadata } = object.metadata;
  // A patch may have replaced all annotations.
  const isSame = (input: ManifestObject, index: number): boolean =>
    identityOf(refOf(mark(input.object, index))) === identityOf(refOf(object));
  const index = marker === undefined ? inputs.findIndex(isSame) : Number(marker);
  const input = inputs[index];
  if (input && metadata.name === standInName(input.object.metadata, index)) metadata.name = '';
  return { ...input, object: adding({ ...object, metadata }, 'annotations', annotations) };
}
