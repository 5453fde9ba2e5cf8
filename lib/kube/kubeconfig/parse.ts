import { resolve } from 'node:path';
import { z } from 'zod';
import { parseYamlDocuments } from '../../yaml/yaml.ts';

// To kubectl, a null and an empty string both mean "not set".
const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined);

const clusterSchema = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': z.boolean().nullish(),
  'tls-server-name': text,
  'proxy-url': text,
  'disable-compression': z.boolean().nullish(),
  extensions: z.array(z.object({ name: text, extension: z.unknown().optional() }).nullable()).nullish(),
});

const userSchema = z.object({
  token: text,
  tokenFile: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  exec: z
    .object({
      apiVersion: text,
      command: text,
      provideClusterInfo: z.boolean().nullish(),
      args: z.array(z.string()).nullish(),
      env: z.array(z.object({ name: z.string(), value: z.string().nullish() })).nullish(),
    })
    .nullish(),
  'auth-provider': z.object({ name: text, config: z.record(z.string(), z.string().nullable()).nullish() }).nullish(),
});

const contextSchema = z.object({ cluster: text, user: text, namespace: text });

const fileSchema = z.object({
  kind: text.refine((kind) => !kind || kind === 'Config', 'expected Config'),
  'current-context': text,
  clusters: z.array(z.object({ name: text, cluster: clusterSchema.nullish() }).nullable()).nullish(),
  users: z.array(z.object({ name: text, user: userSchema.nullish() }).nullable()).nullish(),
  contexts: z.array(z.object({ name: text, context: contextSchema.nullish() }).nullable()).nullish(),
});

export type ClusterFields = Partial<z.infer<typeof clusterSchema>>;
export type UserFields = Partial<z.infer<typeof userSchema>>;
export type ContextFields = Partial<z.infer<typeof contextSchema>>;

/** One kubeconfig file, by names. Its paths are absolute. */
export interface Kubeconfig {
  /** For messages: `the kubeconfig /home/me/.kube/config`. */
  title: string;
  currentContext?: string;
  clusters: Map<string, ClusterFields>;
  users: Map<string, UserFields>;
  contexts: Map<string, ContextFields>;
}

/** Relative paths start at `folder`. An error gives a line or a field, and never a value. */
export function parseKubeconfig(content: string, title: string, folder: string): Kubeconfig {
  // kubectl reads the first document only.
  const { data, error } = fileSchema.safeParse(parseYamlDocuments(content)[0] ?? {});
  if (error) throw new Error(error.issues.map(describeIssue).slice(0, 3).join('; '));
  return {
    title,
    currentContext: data['current-context'],
    clusters: byName('clusters', data.clusters, ({ cluster }) => resolveClusterPaths(cluster ?? {}, folder)),
    users: byName('users', data.users, ({ user }) => resolveUserPaths(user ?? {}, folder)),
    contexts: byName('contexts', data.contexts, ({ context }) => context ?? {}),
  };
}

function describeIssue({ path, message }: z.core.$ZodIssue): string {
  if (path.length === 0) return 'it is not a YAML or JSON map';
  return `${z.core.toDotPath(path)}: ${message.replace('Invalid input: ', '')}`;
}

function byName<Item extends { name?: string }, Fields>(
  list: string,
  items: (Item | null)[] | null | undefined,
  fieldsOf: (item: Item) => Fields,
): Map<string, Fields> {
  const entries = new Map<string, Fields>();
  for (const item of items ?? []) {
    if (!item?.name) continue;
    // kubectl allows equal names in different files, but not in one.
    if (entries.has(item.name)) throw new Error(`two ${list} are named "${item.name}"`);
    entries.set(item.name, fieldsOf(item));
  }
  return entries;
}

function resolveClusterPaths(cluster: ClusterFields, folder: string): ClusterFields {
  return { ...cluster, 'certificate-authority': absolute(cluster['certificate-authority'], folder) };
}

function resolveUserPaths(user: UserFields, folder: string): UserFields {
  const { exec } = user;
  return {
    ...user,
    tokenFile: absolute(user.tokenFile, folder),
    'client-certificate': absolute(user['client-certificate'], folder),
    'client-key': absolute(user['client-key'], folder),
    // A command without a slash is looked up on PATH.
    exec: exec?.command?.includes('/') ? { ...exec, command: absolute(exec.command, folder) } : exec,
  };
}

function absolute(path: string | undefined, folder: string): string | undefined {
  return path && resolve(folder, path);
}
