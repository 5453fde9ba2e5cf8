import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { readText, reasonOf } from './files.ts';
import { currentContextOf, resolveContext, type ResolvedContext } from './merge.ts';
import { type Kubeconfig, parseKubeconfig } from './parse.ts';
import { podContext } from './pod.ts';

export interface KubeconfigChoice {
  /** One file, in place of `KUBECONFIG`, `~/.kube/config` and the Pod's own ServiceAccount. */
  kubeconfig?: string;
  /** The content of a kubeconfig. */
  text?: string;
  context?: string;
  /** It may name no program and no file, through which it could get at other clusters' credentials. */
  isUntrusted?: boolean;
}

/** What the defaults come from. */
export interface Surroundings {
  env: NodeJS.ProcessEnv;
  serviceAccountFolder: string;
}

/** Finds the context to use, in the places where kubectl looks. */
export function loadContext(choice: KubeconfigChoice, around: Surroundings): ResolvedContext {
  const files = filesOf(choice, around.env);
  const name = choice.context || currentContextOf(files);
  const pod = name || choice.kubeconfig || choice.text !== undefined ? undefined : podContext(around);
  const context = pod ?? resolveContext(atLeastOne(files, around.env), name);
  if (choice.isUntrusted) refuseOutsideReferences(context);
  return context;
}

function refuseOutsideReferences({ cluster, user }: ResolvedContext): void {
  const fields: Record<string, unknown> = { ...cluster.fields, ...user?.fields };
  const outside = ['exec', 'auth-provider', 'tokenFile', 'client-certificate', 'client-key', 'certificate-authority'];
  const used = outside.find((name) => fields[name]);
  if (used) throw new Error(`the kubeconfig has ${used}, but must hold its token or its certificates itself`);
}

/** The names of all contexts, sorted. */
export function listContexts(choice: KubeconfigChoice, env: NodeJS.ProcessEnv = process.env): string[] {
  const files = atLeastOne(filesOf(choice, env), env);
  return [...new Set(files.flatMap(({ contexts }) => [...contexts.keys()]))].sort();
}

function filesOf({ kubeconfig, text }: KubeconfigChoice, { KUBECONFIG, HOME }: NodeJS.ProcessEnv): Kubeconfig[] {
  if (text !== undefined) return [parse(text, 'the kubeconfig', '.')];
  if (kubeconfig) return [readNamedFile(kubeconfig)];
  if (KUBECONFIG) refuseContent('KUBECONFIG', KUBECONFIG);
  const paths = KUBECONFIG ? KUBECONFIG.split(delimiter) : [join(HOME || homedir(), '.kube', 'config')];
  return [...new Set(paths)].filter(Boolean).flatMap((path) => readIfExists(path) ?? []);
}

function atLeastOne(files: Kubeconfig[], { KUBECONFIG }: NodeJS.ProcessEnv): Kubeconfig[] {
  if (files.length > 0) return files;
  const advice = KUBECONFIG ? `no file of KUBECONFIG=${KUBECONFIG} exists` : 'set KUBECONFIG or pass --kubeconfig';
  throw new Error(`no kubeconfig found: ${advice}`);
}

function readNamedFile(path: string): Kubeconfig {
  refuseContent('--kubeconfig', path);
  const file = readIfExists(path);
  if (file) return file;
  const advice = path.includes(delimiter) ? ' (--kubeconfig takes one file: put a list in KUBECONFIG)' : '';
  throw new Error(`cannot read the kubeconfig ${path}: no such file${advice}`);
}

/** Pipelines often keep a whole kubeconfig in a variable, plain or in base64. Messages would quote it as a path. */
function refuseContent(source: string, value: string): void {
  if (/\b(clusters|users)"?:[\s[]|[^/:]{256}/.test(value)) {
    throw new Error(`${source} must be a path, but seems to hold a kubeconfig's content: save that to a file`);
  }
}

function readIfExists(path: string): Kubeconfig | undefined {
  const title = `the kubeconfig ${path}`;
  let content: string;
  try {
    content = readText(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw unreadable(title, error);
  }
  return parse(content, title, dirname(path));
}

function parse(content: string, title: string, folder: string): Kubeconfig {
  try {
    return parseKubeconfig(content, title, folder);
  } catch (error) {
    throw unreadable(title, error);
  }
}

function unreadable(title: string, error: unknown): Error {
  return new Error(`cannot read ${title}: ${reasonOf(error)}`);
}
