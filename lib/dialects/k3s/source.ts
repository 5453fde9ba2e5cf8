import { ReleaseError } from '../../failures/failure.ts';
import { configMaps, secrets } from '../../kube/types.ts';
import type { ChartSource, SourceAccess } from '../../release/chart.ts';
import { isJsonObject } from '../../util/json.ts';
import type { KubeObject, ResourceType } from '../../release/object.ts';
import type { Inputs } from '../dialect.ts';
import { textAt } from '../fields.ts';
import type { ChartFields } from './schema.ts';

const apiServerPlaceholder = '%{KUBERNETES_API}%';
const stableRepository = 'https://charts.helm.sh/stable';

export async function chartSource(
  fields: ChartFields,
  namespace: string,
  inputs: Inputs,
  awsLogin?: boolean,
): Promise<ChartSource> {
  const { chartContent, repo, version } = fields;
  if (chartContent) return { field: 'chartContent', origin: { type: 'inline', base64: chartContent } };
  if (!fields.chart) throw invalid('spec has neither chart nor chartContent');

  const access = await sourceAccess(fields, namespace, inputs);
  let { chart } = fields;
  if (chart.includes(apiServerPlaceholder)) {
    if (!inputs.apiServer)
      throw new ReleaseError('Blocked', `spec.chart: ${apiServerPlaceholder} needs a cluster`, { step: 'source' });
    chart = chart.replaceAll(apiServerPlaceholder, new URL(inputs.apiServer.url).host);
    access.ca = joinPem([access.ca, inputs.apiServer.ca]);
  }
  const field = 'chart';
  const registry = chart.startsWith('oci://')
    ? chart
    : repo?.startsWith('oci://') && `${repo.replace(/\/+$/, '')}/${chart}`;
  if (registry)
    return { field, origin: { type: 'oci', url: registry, ref: { semver: version }, access: { ...access, awsLogin } } };
  if (/^https?:\/\//.test(chart)) return { field, origin: { type: 'archive', url: chart, access } };
  if (repo) return { field, origin: { type: 'repository', url: repo, chart, version, access } };
  if (chart.startsWith('stable/')) {
    return {
      field,
      origin: { type: 'repository', url: stableRepository, chart: chart.slice('stable/'.length), version, access },
    };
  }
  throw invalid(
    `spec.chart: "${chart}" needs spec.repo, as it is neither the URL of an archive nor an oci:// reference`,
  );
}

async function sourceAccess(fields: ChartFields, namespace: string, inputs: Inputs): Promise<SourceAccess> {
  const read = async (
    type: ResourceType,
    field: 'authSecret' | 'dockerRegistrySecret' | 'repoCAConfigMap',
  ): Promise<KubeObject | undefined> => {
    const name = fields[field]?.name;
    if (!name) return undefined;
    const object = await inputs.watch(type, namespace, name);
    if (object) return object;
    throw new ReleaseError('Blocked', `${field}: ${type.kind} ${namespace}/${name} does not exist`, { step: 'source' });
  };
  const auth = fields.repo ? await read(secrets, 'authSecret') : undefined;
  const registry = await read(secrets, 'dockerRegistrySecret');
  const authorities = (await read(configMaps, 'repoCAConfigMap'))?.data;
  return {
    ...(auth && login(auth)),
    dockerConfig: registry && requiredKey(registry, 'dockerRegistrySecret', '.dockerconfigjson'),
    ca: joinPem([fields.repoCA, ...(isJsonObject(authorities) ? (Object.values(authorities) as string[]) : [])]),
    passCredentials: fields.authPassCredentials,
    skipTlsVerify: fields.insecureSkipTLSVerify,
    plainHttp: fields.plainHTTP,
  };
}

function login(secret: KubeObject): SourceAccess {
  const key = (name: string): string => requiredKey(secret, 'authSecret', name);
  const hasCertificate = textAt(secret, 'username') === undefined && textAt(secret, 'tls.crt') !== undefined;
  if (hasCertificate) return { cert: key('tls.crt'), key: key('tls.key') };
  // k3s reads these through a shell, which drops the line break that an editor adds.
  return { username: key('username').replace(/[\r\n]+$/, ''), password: key('password').replace(/[\r\n]+$/, '') };
}

function requiredKey(secret: KubeObject, field: string, key: string): string {
  const text = textAt(secret, key);
  if (text !== undefined) return text;
  const { namespace, name } = secret.metadata;
  throw new ReleaseError('Blocked', `${field}: Secret ${namespace}/${name} has no key ${key}`, { step: 'source' });
}

function joinPem(blocks: (string | undefined)[]): string | undefined {
  return blocks.filter(Boolean).join('\n') || undefined;
}

function invalid(message: string): ReleaseError {
  return new ReleaseError('Permanent', message, { step: 'spec' });
}
