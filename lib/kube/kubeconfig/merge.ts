import type { ClusterFields, Kubeconfig, UserFields } from './parse.ts';

/** A cluster, a user or a context, from the first file that has its name. */
export interface Entry<Fields> {
  /** For messages: `user "me" in the kubeconfig /home/me/.kube/config`. */
  title: string;
  fields: Fields;
}

/** What one context refers to. */
export interface ResolvedContext {
  /** A Pod's own has none. */
  name?: string;
  server: string;
  namespace?: string;
  cluster: Entry<ClusterFields>;
  user?: Entry<UserFields>;
}

/** The first file that sets it wins. */
export function currentContextOf(files: Kubeconfig[]): string | undefined {
  return files.find(({ currentContext }) => currentContext)?.currentContext;
}

/** Looks a context up as kubectl does. Each name comes whole from the first file that has it. */
export function resolveContext(files: Kubeconfig[], name: string | undefined): ResolvedContext {
  const searched = files.map(({ title }) => title).join(' or ');
  if (!name) throw new Error(`there is no current-context in ${searched}: set one, or pass --context`);

  function find<Fields>(kind: string, name: string, listOf: (file: Kubeconfig) => Map<string, Fields>): Entry<Fields> {
    for (const file of files) {
      const fields = listOf(file).get(name);
      if (fields) return { title: `${kind} "${name}" in ${file.title}`, fields };
    }
    throw new Error(`there is no ${kind} "${name}" in ${searched}`);
  }

  const context = find('context', name, ({ contexts }) => contexts);
  const { cluster: clusterName, user: userName, namespace } = context.fields;
  if (!clusterName) throw new Error(`${context.title} names no cluster`);
  const cluster = find('cluster', clusterName, ({ clusters }) => clusters);
  const server = serverOf(cluster);
  // kubectl sends no credentials over plain HTTP.
  const user = userName && server.startsWith('https:') ? find('user', userName, ({ users }) => users) : undefined;
  return { name, server, namespace, cluster, user };
}

/** A URL may hold a password, so a wrong one is refused here, before an error of Node's can quote it. */
function serverOf({ title, fields: { server } }: Entry<ClusterFields>): string {
  if (!server) throw new Error(`${title} has no server`);
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) {
    throw new Error(`the server of ${title} is not an https:// or http:// URL`);
  }
  return server.replace(/\/$/, '');
}
