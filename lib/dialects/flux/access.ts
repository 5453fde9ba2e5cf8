import { ReleaseError } from '../../failures/failure.ts';
import { secrets, serviceAccounts } from '../../kube/types.ts';
import type { SourceAccess } from '../../release/chart.ts';
import { tenantFlagOf } from '../../settings/settings.ts';
import { isJsonObject, valueAt } from '../../util/json.ts';
import type { Inputs } from '../dialect.ts';
import { textAt } from '../fields.ts';
import { describeSource, faultIn, type Reading, type Source, type SourceReference } from './source-object.ts';
import type { GitRepositoryFields, HelmRepositoryFields, OciRepositoryFields } from './source-schemas.ts';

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
  if (fields.provider === 'aws' && fields.serviceAccountName) {
    throw faultIn(source, 'OCIRepository spec.serviceAccountName: helmq does not support workload identity');
  }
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

function usesAwsLogin(source: Source<{ provider?: string }>, { settings }: Reading): true | undefined {
  if (source.fields.provider !== 'aws') return undefined;
  const flag = tenantFlagOf(settings);
  if (!flag) return true;
  const fault = `under ${flag} a tenant has no right to helmq's AWS identity: give the source a secretRef`;
  throw faultIn(source, `${source.kind} spec.provider: ${fault}`, 'access');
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
