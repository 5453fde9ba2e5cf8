// Where to start building in a repository: at whatever nothing else in it builds.
import { posix } from 'node:path';
import type { Tree } from '../../sources/chart/folder.ts';
import { valueAt } from '../../util/json.ts';
import { parseResources, type ResourceDocument } from '../files/documents.ts';
import { fluxGroup, isFluxKustomization } from './flux-kustomization.ts';
import { copiesOf, generatorOf, sourceOf } from './generated-artifacts.ts';
import { inputsOf, readKustomization } from './kustomize-inputs.ts';
import { filesBelow, isKustomizationFile, isResourceFile, isWithin, partsOf } from './walk.ts';

/** A cluster's folder, an overlay, or a folder of plain files. */
export interface Entry {
  folder: string;
  kustomizations: string[];
  files: string[];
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

export async function entriesIn(tree: Tree, top: string): Promise<Entry[]> {
  if ((await tree.kind(top)) !== 'folder') return [];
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
  const readFolders = new Set([...read].filter(isKustomizationFile).map(folderOf));

  const builds = flux.flatMap((document) => {
    const folder = builtFolderOf(document);
    if (folder === undefined) return [];
    return { folder, isOwn: isWithin(document.file, folder) || Boolean(reach.get(folder)?.includes(document.file)) };
  });
  const copied = flux.flatMap(
    ({ object }) => generatorOf(object)?.artifacts.flatMap((one) => copiesOf(one) ?? []) ?? [],
  );
  const used = [
    ...builds.filter(({ isOwn }) => !isOwn).map(({ folder }) => folder),
    ...copied.map((copy) => sourceOf(copy).base),
  ];
  const isFree = (path: string): boolean => !used.some((folder) => !isWithin(top, folder) && isWithin(path, folder));

  const parts = await partsOf(tree, top);
  const kustomizations: string[] = [];
  for (const folder of parts.kustomizations.filter((one) => one === top || (isFree(one) && !readFolders.has(one)))) {
    const found = await readKustomization(tree, folder).catch(() => undefined);
    if (found?.fields.kind !== 'Component') kustomizations.push(folder);
  }
  const files = parts.files.filter((file) => isFree(file) && !read.has(file));

  const fluxFiles = new Set(flux.filter(({ object }) => isFluxKustomization(object)).map(({ file }) => file));
  const clusters = new Set([
    ...builds
      .filter(({ folder, isOwn }) => isOwn && isWithin(folder, top) && isFree(folder))
      .map(({ folder }) => folder),
    ...kustomizations.filter((folder) => reach.get(folder)?.some((file) => fluxFiles.has(file))),
    ...files.filter((file) => fluxFiles.has(file)).map(folderOf),
  ]);
  if (clusters.size === 0) {
    return [
      ...kustomizations.map((folder) => ({ folder, kustomizations: [folder], files: [] })),
      ...[...Map.groupBy(files, folderOf)].map(([folder, own]) => ({ folder, kustomizations: [], files: own })),
    ];
  }
  const topmost = [...clusters].filter(
    (folder) => ![...clusters].some((other) => other !== folder && isWithin(folder, other)),
  );
  return topmost.sort().map((folder) => ({
    folder,
    kustomizations: kustomizations.filter((path) => isWithin(path, folder)),
    files: files.filter((path) => isWithin(path, folder)),
  }));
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
