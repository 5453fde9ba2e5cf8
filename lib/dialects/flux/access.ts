import { ReleaseError } from '../../failures/failure.ts';
import { secrets, serviceAccounts } from '../../kube/types.ts';
import type { ChartSource, SourceAccess } from '../../release/chart.ts';
import { tenantFlagOf } from '../../settings/settings.ts';
import { isJsonObject, valueAt } from '../../util/json.ts';
import type { Inputs } from '../dialect.ts';
import { textAt } from '../fields.ts';
import { sourceTypes } from './kinds.ts';
import { repositoryNeeds } from './needs.ts';
import { describeSource, faultIn, type Reading, type Source, type SourceReference } from './source-object.ts';
import {
  type GitRepositoryFields,
  type HelmRepositoryFields,
  helmRepositorySchema,
  type OciRepositoryFields,
} from './source-schemas.ts';

/** The keys of a Secret that a source names. */
interface Keys {
  get(key: string): string | undefined;
  need(key: string): string;
}

export async function repositoryAccess(source: Source<HelmRepositoryFields>, reading: Reading): Promise<SourceAccess> {
  const { fields } = source;
  const login = await readKeys(source, 'secretRef', fields.secretRef?.name, reading.inputs);
  const certificates = await readKeys(source, 'certSecretRef', fields.certSecretRef?.name, reading.inputs);
  const isRegistry = fields.url.startsWith('oci://');
  return {
    ...(login && basicLogin(login)),
    ...tls(certificates ?? login),
    dockerConfig: isRegistry ? login?.get('.dockerconfigjson') : undefined,
    awsLogin: isRegistry && !login ? usesAwsLogin(source, reading) : undefined,
    plainHttp: isRegistry ? fields.insecure : undefined,
    passCredentials: fields.passCredentials,
    timeoutMs: fields.timeout,
  };
}

export async function registryAccess(source: Source<OciRepositoryFields>, reading: Reading): Promise<SourceAccess> {
  const { fields } = source;
  const { inputs } = reading;
  const login = await readKeys(source, 'secretRef', fields.secretRef?.name, inputs);
  const configs = [...(login ? [dockerConfigIn(login)] : []), ...(await pullSecrets(source, inputs))];
  return {
    ...tls(await readKeys(source, 'certSecretRef', fields.certSecretRef?.name, inputs)),
    dockerConfig: configs.length > 1 ? mergedDockerConfig(source, configs) : configs[0],
    awsLogin: login ? undefined : usesAwsLogin(source, reading),
    proxyUrl: await proxyUrl(source, inputs),
    plainHttp: fields.insecure,
    timeoutMs: fields.timeout,
  };
}

export async function gitAccess(source: Source<GitRepositoryFields>, { inputs }: Reading): Promise<SourceAccess> {
  const { fields } = source;
  const login = await readKeys(source, 'secretRef', fields.secretRef?.name, inputs);
  const shared = { ...tls(login), proxyUrl: await proxyUrl(source, inputs), timeoutMs: fields.timeout };
  if (fields.provider !== 'github') {
    return { ...shared, ...(login && basicLogin(login)), bearerToken: login?.get('bearerToken')?.trim() };
  }
  if (!login) throw faultIn(source, 'GitRepository spec.secretRef: the provider github needs one');
  const installationOwner = login.get('githubAppInstallationOwner')?.trim();
  const githubApp = {
    appId: login.need('githubAppID').trim(),
    installationOwner,
    installationId: installationOwner ? undefined : login.need('githubAppInstallationID').trim(),
    privateKey: login.need('githubAppPrivateKey'),
    baseUrl: login.get('githubAppBaseURL')?.trim(),
  };
  return { ...shared, githubApp };
}

/** As in Flux, a Git chart's dependencies log in as the HelmRepository of their URL in the source's namespace does. */
export async function dependencyAccess(namespace: string, reading: Reading): Promise<ChartSource['dependencyAccess']> {
  const known = [];
  for (const object of (await reading.inputs.list?.(sourceTypes.HelmRepository, namespace)) ?? []) {
    const fields = helmRepositorySchema.safeParse(object.spec).data;
    if (!fields || !isKnownToDependencies(fields, reading)) continue;
    if (!(fields.secretRef ?? fields.certSecretRef ?? (fields.insecure || fields.provider === 'aws'))) continue;
    const source = { kind: 'HelmRepository', namespace, name: object.metadata.name, object, fields } as const;
    const access = await repositoryAccess(source, reading).catch((error: unknown) => {
      // A broken repository must not stop charts that do not depend on it.
      if (!(error instanceof ReleaseError)) throw error;
    });
    if (access) known.push({ url: fields.url, name: source.name, access });
  }
  return known;
}

/** Stored digests cover this list, and it had no repository whose login helmq refused. */
function isKnownToDependencies(fields: HelmRepositoryFields, { settings }: Reading): boolean {
  return !['azure', 'gcp'].includes(fields.provider ?? '') && repositoryNeeds(fields, settings).length === 0;
}

async function readKeys(
  source: SourceReference,
  field: string,
  name: string | undefined,
  inputs: Inputs,
): Promise<Keys | undefined> {
  if (!name) return undefined;
  const subject = `Secret ${source.namespace}/${name}`;
  const secret = await inputs.watch(secrets, source.namespace, name);
  if (!secret) throw missing(source, field, `${subject} does not exist`);
  return {
    get: (key) => textAt(secret, key),
    need(key) {
      const text = textAt(secret, key);
      if (text === undefined) throw missing(source, field, `${subject} has no key ${key}`);
      return text;
    },
  };
}

function missing(source: SourceReference, field: string, fault: string): ReleaseError {
  return new ReleaseError('Blocked', `${describeSource(source)}: spec.${field}: ${fault}`, { step: 'source' });
}

function basicLogin(keys: Keys): SourceAccess {
  if (keys.get('username') === undefined && keys.get('password') === undefined) return {};
  return { username: keys.need('username'), password: keys.need('password') };
}

function tls(keys: Keys | undefined): SourceAccess {
  const either = (key: string, older: string): string | undefined => keys?.get(key) ?? keys?.get(older);
  return { ca: either('ca.crt', 'caFile'), cert: either('tls.crt', 'certFile'), key: either('tls.key', 'keyFile') };
}

/** A tenant has no right to helmq's own identity. */
function usesAwsLogin(source: Source<{ provider?: string }>, { settings }: Reading): true | undefined {
  return (source.fields.provider === 'aws' && !tenantFlagOf(settings)) || undefined;
}

/** A Secret of the older type `kubernetes.io/dockercfg` holds only what the newer has under `auths`. */
function dockerConfigIn(keys: Keys): string {
  const older = keys.get('.dockerconfigjson') === undefined && keys.get('.dockercfg');
  return older ? `{"auths":${older.trim()}}` : keys.need('.dockerconfigjson');
}

async function pullSecrets(source: Source<OciRepositoryFields>, inputs: Inputs): Promise<string[]> {
  const { namespace, fields } = source;
  const field = 'serviceAccountName';
  if (!fields.serviceAccountName) return [];
  const account = await inputs.peek(serviceAccounts, namespace, fields.serviceAccountName);
  if (!account) throw missing(source, field, `ServiceAccount ${namespace}/${fields.serviceAccountName} does not exist`);
  const named = (account.imagePullSecrets ?? []) as { name?: string }[];
  const found = await Promise.all(named.map(({ name }) => readKeys(source, field, name, inputs)));
  return found.flatMap((keys) => keys?.get('.dockerconfigjson') ?? []);
}

/** The first login for a registry counts. */
function mergedDockerConfig(source: SourceReference, configs: string[]): string {
  try {
    const auths = configs.map((config) => valueAt(JSON.parse(config), ['auths'])).filter(isJsonObject);
    return JSON.stringify({ auths: Object.fromEntries(auths.reverse().flatMap(Object.entries)) });
  } catch {
    throw faultIn(source, 'OCIRepository spec.serviceAccountName: a .dockerconfigjson is not valid JSON');
  }
}

async function proxyUrl(
  source: Source<{ proxySecretRef?: { name: string } }>,
  inputs: Inputs,
): Promise<string | undefined> {
  const keys = await readKeys(source, 'proxySecretRef', source.fields.proxySecretRef?.name, inputs);
  if (!keys) return undefined;
  const url = URL.parse(keys.need('address').trim());
  if (!url) throw faultIn(source, `${source.kind} spec.proxySecretRef: its address is not a URL`);
  const { username, password = '' } = basicLogin(keys);
  if (username) Object.assign(url, { username: encodeURIComponent(username), password: encodeURIComponent(password) });
  return url.href;
}
