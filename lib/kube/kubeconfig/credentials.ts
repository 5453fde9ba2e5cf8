import type { RequestOptions } from 'node:https';
import { messageOf } from '../../failures/failure.ts';
import { once } from '../../util/once.ts';
import type { Credentials } from '../connection.ts';
import { execInfo } from './exec-info.ts';
import { readFileOf, readPem } from './files.ts';
import type { Entry } from './merge.ts';
import type { ClusterFields, UserFields } from './parse.ts';

/** Each call of the result reads the user's files again, so it follows their rotation. */
export function credentialsOf(user: Entry<UserFields>, cluster: Entry<ClusterFields>): () => Promise<Credentials> {
  const currentToken = tokenReader(user);
  const askPlugin = pluginOf(user, cluster);
  return async () => {
    const token = currentToken();
    const cert = readPem(user, 'client-certificate');
    const key = cert && readPem(user, 'client-key');
    if (cert && !key) throw new Error(`${user.title} has a client certificate, but no client-key`);
    // kubectl runs no exec plugin for a user that has credentials of its own.
    const needsPlugin = user.fields.exec ? !token && !cert : !token;
    const issued = needsPlugin ? await askPlugin?.() : undefined;
    return {
      token: token ?? issued?.token,
      cert: cert ?? issued?.cert,
      key: key ?? issued?.key,
      impersonate: user.fields.as,
    };
  };
}

/** `tokenFile` wins over `token`. While the file is missing or empty, as during a rotation, the last token stays in use. */
function tokenReader({ title, fields: { token, tokenFile } }: Entry<UserFields>): () => string | undefined {
  let last = token;
  return () => {
    if (!tokenFile) return last;
    try {
      last = readFileOf(title, 'tokenFile', tokenFile).trim() || last;
    } catch (error) {
      if (!last) throw error;
    }
    if (!last) throw new Error(`the tokenFile of ${title} is empty`);
    return last;
  };
}

/** client-node runs `exec` and `auth-provider` plugins, and keeps what they issue until it expires. */
function pluginOf(
  { title, fields }: Entry<UserFields>,
  cluster: Entry<ClusterFields>,
): (() => Promise<Credentials>) | undefined {
  const { exec, 'auth-provider': authProvider } = fields;
  if (!exec && !authProvider) return undefined;
  const load = once(() => (exec ? loadExecPlugin(exec, cluster) : loadAuthProvider(authProvider)));
  return async () => {
    const addCredentials = await load();
    const headers: Record<string, string | undefined> = {};
    const options: RequestOptions = { headers };
    try {
      await addCredentials(options);
    } catch (error) {
      // A JSON error quotes what the plugin printed, which may be a bare token.
      const reason = error instanceof SyntaxError ? 'its answer is not JSON' : messageOf(error).trim();
      // eslint-disable-next-line preserve-caught-error
      throw new Error(`the ${exec ? 'exec plugin' : 'auth-provider'} of ${title} failed${reason && `: ${reason}`}`);
    }
    const text = (pem: unknown): string | undefined => (pem as Buffer | string | undefined)?.toString();
    return { token: headers.Authorization?.replace(/^Bearer /, ''), cert: text(options.cert), key: text(options.key) };
  };
}

type Plugin = (options: RequestOptions) => Promise<void>;

async function loadExecPlugin(exec: NonNullable<UserFields['exec']>, cluster: Entry<ClusterFields>): Promise<Plugin> {
  // This file alone: client-node's kubeconfig reader would bring the whole generated API.
  const { ExecAuth } = await import('@kubernetes/client-node/dist/exec_auth.js');
  const env = [
    ...(exec.env ?? []).map(({ name, value }) => ({ name, value: value ?? '' })),
    { name: 'KUBERNETES_EXEC_INFO', value: execInfo(exec, cluster) },
  ];
  const plugin = new ExecAuth();
  return (options) => plugin.applyAuthentication({ name: 'user', exec: { ...exec, env } }, options);
}

async function loadAuthProvider(authProvider: UserFields['auth-provider']): Promise<Plugin> {
  // It is slow to load, and few logins need it. Only this file, so that a bundle holds no generated API class.
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  // It is asked only for credentials, so its cluster is never used.
  config.loadFromClusterAndUser(
    { name: 'cluster', server: 'https://unused.invalid', skipTLSVerify: false },
    { name: 'user', authProvider },
  );
  return (options) => config.applyToHTTPSOptions(options);
}
