// Finds every file that a kustomization reads. kustomize then gets a copy of those alone, so it can reach nothing else.
import { posix } from 'node:path';
import { messageOf } from '../../failures/failure.ts';
import { textAt } from '../../kube/status-fields.ts';
import type { Tree } from '../../sources/chart/folder.ts';
import { pathInTree } from '../../sources/chart/trees.ts';
import { shown } from '../../sources/http/url.ts';
import { isJsonObject, type Json, type JsonObject, toJson, valueAt } from '../../util/json.ts';
import { parseYamlDocuments } from '../../yaml/yaml.ts';

export interface Kustomization {
  /** Its file. */
  path: string;
  fields: JsonObject;
}

export interface KustomizeInputs {
  /** By their paths in the tree. A kustomization is as it was checked here, in JSON. */
  files: Map<string, Buffer>;
  /** Those that were left out. */
  remoteBases: string[];
  /** The generators that were left out, since they are programs. */
  programs: string[];
}

export class FileFault extends Error {
  readonly file: string;
  readonly line?: number;

  constructor(file: string, message: string, line?: number) {
    const [, number, rest = ''] = /^(?:line (\d+): )?(.*)/s.exec(message) ?? [];
    super(rest);
    this.file = file;
    this.line = line ?? (Number(number) || undefined);
  }
}

const baseKeys = ['resources', 'bases', 'components'];
const pluginKeys = ['generators', 'transformers', 'validators'];
const fileKeys = [
  'path',
  'paths',
  'files',
  'env',
  'envs',
  'crds',
  'configurations',
  'patches',
  'patchesstrategicmerge',
  'targetfilepath',
];
/** A `path` below these is one within an object, or a label's name. */
const dataKeys = /^(fieldspecs?|replicas|labels|annotations|metadata|(generator)?options|common(labels|annotations))$/;
const remote = /^([a-z][a-z0-9+]*:\/\/|git::|github\.com[/:]|[\w.-]+@[\w.-]+[:/])/i;

export async function readKustomization(tree: Tree, folder: string): Promise<Kustomization | undefined> {
  for (const name of ['kustomization.yaml', 'kustomization.yml', 'Kustomization']) {
    const path = posix.join(folder, name);
    if ((await tree.kind(path)) !== 'file') continue;
    const [fields = {}] = documentsIn(path, await tree.read(path));
    if (!isJsonObject(fields)) throw new FileFault(path, 'a kustomization must be a map');
    return { path, fields };
  }
  return undefined;
}

function documentsIn(path: string, data: Buffer | string): Json[] {
  try {
    return parseYamlDocuments(data.toString());
  } catch (error) {
    throw new FileFault(path, messageOf(error));
  }
}

export async function inputsOf(tree: Tree, top: Kustomization, withRemote: boolean): Promise<KustomizeInputs> {
  const files = new Map<string, Buffer>();
  const [remoteBases, programs]: [string[], string[]] = [[], []];

  /** `pluginsOf` is the kustomization that takes this one's resources for its plugins. */
  async function addKustomization({ path, fields }: Kustomization, pluginsOf?: string): Promise<void> {
    if (files.has(path)) return;
    files.set(path, Buffer.alloc(0));
    const leftOut = remoteBases.length + programs.length;
    const kept = (await follow(fields, '', path, pluginsOf)) as JsonObject;
    const isWhole = leftOut === remoteBases.length + programs.length;
    files.set(path, Buffer.from(toJson(isWhole ? kept : withTargets(kept, path, files))));
  }

  /** Gives the value without the remote bases that are left out. */
  async function follow(
    value: Json | undefined,
    key: string,
    from: string,
    pluginsOf?: string,
  ): Promise<Json | undefined> {
    if (typeof value === 'string') return (await addReference(value, key, from, pluginsOf)) ? value : undefined;
    if (typeof value !== 'object' || value === null || dataKeys.test(key)) return value;
    const entries: [string, Json][] = [];
    for (const [name, child] of Object.entries(value)) {
      // Go finds a field whatever the case of its name.
      const kept = await follow(
        child,
        Array.isArray(value) ? key : name.normalize('NFKC').toLowerCase(),
        from,
        pluginsOf,
      );
      if (kept !== undefined) entries.push([name, kept]);
    }
    return Array.isArray(value) ? entries.map(([, child]) => child) : Object.fromEntries(entries);
  }

  async function addReference(text: string, key: string, from: string, pluginsOf?: string): Promise<boolean> {
    const [isBase, isPlugin] = [baseKeys.includes(key), pluginKeys.includes(key)];
    if (!isBase && !isPlugin && !fileKeys.includes(key)) return true;
    if (/\n|^\s*\{/.test(text)) {
      if (isProgram(key, from, text)) return false;
      if (isPlugin) await follow(documentsIn(from, text), '', from);
      return true;
    }
    const target = key === 'files' ? text.replace(/^[^=]*=/, '') : text;
    if (remote.test(target)) {
      if (withRemote) return true;
      if (!isBase) throw new FileFault(from, `${shown(target)} is remote: give --remote-bases to fetch it`);
      remoteBases.push(shown(target));
      return false;
    }
    const path = await placeOf(target, from);
    const [kind, owner] = [await tree.kind(path), isPlugin ? from : pluginsOf];
    const inner = kind === 'folder' && (isBase || isPlugin) ? await readKustomization(tree, path) : undefined;
    if (inner) await addKustomization(inner, owner);
    else if (isBase && kind !== 'file')
      throw new FileFault(from, `${target} ${kind ? 'has no kustomization.yaml' : 'does not exist'}`);
    if (kind !== 'file' || files.has(path)) return true;
    const data = await tree.read(path);
    if (isProgram(key, path, data)) return false;
    files.set(path, data);
    if (owner && (isBase || isPlugin)) await follow(documentsIn(path, data), '', owner);
    return true;
  }

  /** Such as one that decrypts Secrets. It is noted as left out. */
  function isProgram(key: string, path: string, data: Buffer | string): boolean {
    const found =
      key === 'generators' && documentsIn(path, data).every((one) => textAt(one, 'apiVersion') !== 'builtin');
    if (found) programs.push(path);
    return found;
  }

  async function placeOf(target: string, from: string): Promise<string> {
    try {
      if (target.startsWith('/')) throw new Error('it is absolute');
      const path = pathInTree(posix.join(posix.dirname(from), target));
      await tree.kind(path);
      return path;
    } catch {
      throw new FileFault(from, `${target} leads outside the repository`);
    }
  }

  await addKustomization(top);
  return { files, remoteBases, programs };
}

/** A patch with no target fails if its object was left out. With a target, it is passed over. */
function withTargets(
  { patchesStrategicMerge = [], patches = [], ...fields }: JsonObject,
  from: string,
  files: Map<string, Buffer>,
): JsonObject {
  const older = [patchesStrategicMerge]
    .flat()
    .map((patch) => (typeof patch === 'string' && !patch.includes('\n') ? { path: patch } : { patch }));
  const targeted = [...older, ...[patches].flat()].flatMap((entry): Json[] => {
    const [path, inline] = [textAt(entry, 'path'), textAt(entry, 'patch')];
    const text = inline || files.get(posix.join(posix.dirname(from), path));
    if (!text || valueAt(entry, ['target'])) return [entry];
    return documentsIn(from, text).map((patch) => {
      const [name = '', namespace] = ['name', 'namespace'].map((field) => textAt(patch, 'metadata', field));
      return {
        patch: toJson(patch),
        target: { kind: textAt(patch, 'kind'), name: name.replaceAll('.', '\\.'), namespace },
      };
    });
  });
  return { ...fields, patches: targeted };
}
