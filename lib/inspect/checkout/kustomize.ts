import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { ProgramFailed, runLimited } from '../../helm/process.ts';
import { inScratchFolder } from '../../helm/scratch.ts';
import type { KubeObject } from '../../release/object.ts';
import type { Settings } from '../../settings/settings.ts';
import { digestOf, fromJson, sha256, toJson } from '../../util/json.ts';
import { oneLine, shortened } from '../../util/text.ts';
import { splitYamlDocuments } from '../../yaml/yaml.ts';
import { parseResources } from '../files/documents.ts';
import { FileFault, type Kustomization, type KustomizeInputs } from './kustomize-inputs.ts';
import { isKustomizationFile } from './walk.ts';

export interface BuiltObject {
  object: KubeObject;
  encrypted: boolean;
  /** As kustomize printed it, which is what Flux substitutes variables in. */
  text: string;
  /** Where it was first written, in the tree. */
  path: string;
}

export const originAnnotation = 'config.kubernetes.io/origin';

/** Read from the text, so that an object which cannot be read has a file too. */
const localOrigin = /^ +config\.kubernetes\.io\/origin: \|\n +(?:path|configuredIn): (.*)$(?!\n +repo: )/m;
const noSchema = '.helmq-no-schema.json';

export function digestOfInputs({ files }: KustomizeInputs): string {
  return digestOf([...files].map(([path, data]) => [path, sha256(data)]));
}

/** Runs kustomize, once for the same files however many sides and clusters have them. */
export class Builds {
  readonly #built = new Map<string, Promise<BuiltObject[]>>();
  readonly #settings: Settings;
  readonly withRemote: boolean;

  constructor(settings: Settings, withRemote: boolean) {
    this.#settings = settings;
    this.withRemote = withRemote;
  }

  run(top: Kustomization, inputs: KustomizeInputs): Promise<BuiltObject[]> {
    const key = digestOfInputs(inputs);
    const built = this.#built.get(key) ?? this.#buildQuickly(top, inputs);
    this.#built.set(key, built);
    return built;
  }

  /**
   * Most of a small build's time goes on reading the schema of Kubernetes' own kinds. That says how their lists merge, which
   * can reach a release only through a replacement or a variable, or by making a later patch fail.
   */
  async #buildQuickly({ path }: Kustomization, inputs: KustomizeInputs): Promise<BuiltObject[]> {
    const copies = /"(replacements|vars|openapi|transformers)":/i;
    const mayMatter =
      this.withRemote ||
      [...inputs.files].some(([file, data]) => isKustomizationFile(file) && copies.test(data.toString()));
    if (mayMatter) return this.#build(path, inputs);
    const fields = { ...(fromJson(String(inputs.files.get(path))) as object), openapi: { path: noSchema } };
    const files = new Map(inputs.files)
      .set(path, Buffer.from(toJson(fields)))
      .set(posix.join(posix.dirname(path), noSchema), Buffer.from('{"definitions":{}}'));
    return this.#build(path, { ...inputs, files }).catch(() => this.#build(path, inputs));
  }

  async #build(top: string, inputs: KustomizeInputs): Promise<BuiltObject[]> {
    const folder = posix.dirname(top);
    const output = await inScratchFolder(async (root) => {
      for (const [path, data] of inputs.files) {
        mkdirSync(dirname(join(root, path)), { recursive: true });
        writeFileSync(join(root, path), data);
      }
      // As in Flux, a kustomization may name a file above its folder.
      const args = ['build', '--load-restrictor=LoadRestrictionsNone', '.'];
      // Git needs the user's logins and proxy.
      const env = this.withRemote ? (process.env as Record<string, string>) : { HOME: root };
      const options = { cwd: join(root, folder), env, settings: this.#settings, signal: new AbortController().signal };
      return runLimited('kustomize', args, options).catch((error: unknown) => {
        throw error instanceof ProgramFailed ? faultOf(error.stderr.replaceAll(`${root}/`, ''), top, inputs) : error;
      });
    });
    return splitYamlDocuments(output).flatMap(({ text }) => {
      const file = localOrigin.exec(text)?.[1];
      const written = posix.join(folder, file ?? '');
      const path = inputs.files.has(written) ? written : top;
      const { documents, skipped } = parseResources(text, path);
      const invalid = skipped.find(({ reason }) => reason === 'invalid');
      if (invalid) throw new FileFault(path, invalid.message);
      return documents.map(({ object, encrypted }) => ({ object, encrypted, text, path }));
    });
  }
}

function faultOf(stderr: string, top: string, { files, remoteBases }: KustomizeInputs): FileFault {
  // kustomize's own report of such a file is long, and has no line or a wrong one.
  for (const [path, data] of files) {
    const isNamed = /\.ya?ml$/.test(path) && stderr.includes(posix.basename(path));
    const invalid = isNamed && parseResources(data.toString(), path).skipped.find(({ reason }) => reason === 'invalid');
    if (invalid) return new FileFault(path, invalid.message, invalid.line);
  }
  const nesting =
    /accumulating \w+: (accumulation err='accumulating resources from '[^']*': [^']*': )?|recursed accumulation of path '[^']*': (?=.*recursed)/g;
  // It quotes whole objects and patches, which may be Secrets.
  const reason = stderr
    .replace(/^[^]*?^Error: /m, '')
    .replace(nesting, '')
    .replace('recursed accumulation of path', 'in')
    .replace(/map\[.*|\[patch: ".*/s, '...');
  const hint = remoteBases.length > 0 ? ' (its remote bases were left out: give --remote-bases to fetch them)' : '';
  return new FileFault(top, `kustomize: ${shortened(oneLine(reason.trim()), 2000)}${hint}`);
}
