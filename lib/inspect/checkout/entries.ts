// Where to start building in a repository: at whatever nothing else in it builds.
import { posix } from 'node:path';
import type { Tree } from '../../sources/chart/folder.ts';
import { valueAt } from '../../util/json.ts';
import { parseResources, type ResourceDocument } from '../files/documents.ts';
import { fluxGroup, isFluxKustomization } from './flux-kustomization.ts';
import { copiedBy, generatorOf } from './generated-artifacts.ts';
import { inputsOf, readKustomization } from './kustomize-inputs.ts';
import { filesBelow, isKustomizationFile, isResourceFile, isWithin, partsOf } from './walk.ts';

/** A cluster's folder, an overlay, or a folder of plain files. */
export interface Entry {
  folder: string;
  kustomizations: string[];
  files: string[];
}

/** What nothing else in a repository builds. */
interface Layout {
  /** The folders that hold the topmost Flux Kustomizations. */
  clusters: string[];
  kustomizations: string[];
  files: string[];
  /** Kustomizations below another, which none reads. Without Flux, something else may apply each. */
  nested: string[];
  /** The folders that another kustomization reads. */
  bases: Set<string>;
}

/** What `flux bootstrap` and Flux's operator call the source that is the repository itself. */
export const bootstrapSource = 'flux-system';

const folderOf = (path: string): string => posix.dirname(path).replace(/^\.$/, '');

/** Flux's Kustomizations and ArtifactGenerators, as they are written. */
export async function fluxDocumentsIn(tree: Tree, files: string[]): Promise<ResourceDocument[]> {
  const found: ResourceDocument[] = [];
  for (const file of files.filter(isResourceFile)) {
    const data = await tree.read(file);
    if (data.includes(`${fluxGroup}/v`) || data.includes('ArtifactGenerator'))
      found.push(...parseResources(data.toString(), file).documents);
  }
  return found.filter(
    ({ object }) => (isFluxKustomization(object) && valueAt(object, ['spec', 'sourceRef'])) || generatorOf(object),
  );
}

/** The folder that a Kustomization builds, unless that is plainly not one of the repository. */
export function builtFolderOf({ object }: Pick<ResourceDocument, 'object'>): string | undefined {
  const [path = '', { kind, name } = {}] = [
    valueAt(object, ['spec', 'path']) ?? undefined,
    valueAt(object, ['spec', 'sourceRef']) as Record<string, string> | undefined,
  ];
  if (!isFluxKustomization(object) || typeof path !== 'string' || kind === 'ExternalArtifact') return undefined;
  const folder = posix.join('.', path).replace(/^\.\/?$|\/$/, '');
  return folder || name === bootstrapSource ? folder : undefined;
}

/** Both sides have a say, so that a cluster stays one when its file is broken, and an app when it is no longer listed. */
export function entriesOf({ clusters, kustomizations, files, nested, bases }: Layout, other: Layout): Entry[] {
  const folders = [...new Set([...clusters, ...other.clusters])].sort();
  if (folders.length > 0) {
    const topmost = folders.filter((folder) => !folders.some((outer) => outer !== folder && isWithin(folder, outer)));
    return topmost.map((folder) => ({
      folder,
      kustomizations: kustomizations.filter((path) => isWithin(path, folder)),
      files: files.filter((path) => isWithin(path, folder)),
    }));
  }
  const unlisted = [...other.bases.difference(bases)];
  const overlays = [...kustomizations, ...nested.filter((folder) => !unlisted.some((base) => isWithin(folder, base)))];
  return [
    ...overlays.map((folder) => ({ folder, kustomizations: [folder], files: [] })),
    ...[...Map.groupBy(files, folderOf)].map(([folder, own]) => ({ folder, kustomizations: [], files: own })),
  ];
}

export async function layoutOf(tree: Tree, top: string): Promise<Layout> {
  if ((await tree.kind(top)) !== 'folder')
    return { clusters: [], kustomizations: [], files: [], nested: [], bases: new Set() };
  const all = await filesBelow(tree, top, (_, names) => !names.includes('Chart.yaml'));
  const flux = await fluxDocumentsIn(tree, all);
  const reach = new Map<string, string[]>();
  for (const folder of all.filter(isKustomizationFile).map(folderOf))
    reach.set(folder, await filesReadBy(tree, folder));
  const read = new Set(
    [...reach].flatMap(([folder, files]) =>
      files.filter((file) => !isKustomizationFile(file) || folderOf(file) !== folder),
    ),
  );
  const bases = new Set([...read].filter(isKustomizationFile).map(folderOf));

  const builds = flux.flatMap((document) => {
    const folder = builtFolderOf(document);
    if (folder === undefined) return [];
    return { folder, isOwn: isWithin(document.file, folder) || Boolean(reach.get(folder)?.includes(document.file)) };
  });
  const used = [
    ...builds.filter(({ isOwn }) => !isOwn).map(({ folder }) => folder),
    ...flux.flatMap(({ object }) => copiedBy(object)),
  ];
  const isFree = (path: string): boolean => !used.some((folder) => !isWithin(top, folder) && isWithin(path, folder));

  const parts = await partsOf(tree, top);
  const overlays: string[] = [];
  for (const folder of [...reach.keys()].filter((one) => one === top || (isFree(one) && !bases.has(one)))) {
    const found = await readKustomization(tree, folder).catch(() => undefined);
    if (found?.fields.kind !== 'Component') overlays.push(folder);
  }
  const kustomizations = overlays.filter((folder) => parts.kustomizations.includes(folder));
  const files = parts.files.filter((file) => isFree(file) && !read.has(file));

  const fluxFiles = new Set(flux.filter(({ object }) => isFluxKustomization(object)).map(({ file }) => file));
  const clusters = new Set([
    ...builds
      .filter(({ folder, isOwn }) => isOwn && isWithin(folder, top) && isFree(folder))
      .map(({ folder }) => folder),
    ...kustomizations.filter((folder) => reach.get(folder)?.some((file) => fluxFiles.has(file))),
    ...files.filter((file) => fluxFiles.has(file)).map(folderOf),
  ]);
  const nested = overlays.filter((folder) => !kustomizations.includes(folder));
  return { clusters: [...clusters], kustomizations, files, nested, bases };
}

/** One that is broken reads what it has got to. Its build says what is wrong. */
async function filesReadBy(tree: Tree, folder: string): Promise<string[]> {
  const seen = new Set<string>();
  const noting: Tree = { ...tree, read: (path) => (seen.add(path), tree.read(path)) };
  await readKustomization(noting, folder)
    .then((found) => found && inputsOf(noting, found, true))
    .catch(() => {});
  return [...seen];
}
