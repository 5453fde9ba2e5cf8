// What a source asks for that only source-controller can do.
import { tenantFlagOf, type Settings } from '../../settings/settings.ts';
import type { GitRepositoryFields, HelmRepositoryFields, OciRepositoryFields } from './source-schemas.ts';

export interface Need {
  /** `OCIRepository spec.verify` */
  field: string;
  /** Why the release is refused where there is no source-controller. */
  refusal: string;
  isAboutAccess?: boolean;
}

export function need(isAsked: unknown, field: string, feature: string): Need[] {
  return isAsked ? [{ field, refusal: `helmq does not support ${feature} without source-controller` }] : [];
}

export const signatureCheck = (verify: unknown, field: string): Need[] => need(verify, field, 'signature checks');

export function repositoryNeeds(fields: HelmRepositoryFields, settings: Settings): Need[] {
  return fields.url.startsWith('oci://') ? cloudLogin('HelmRepository', fields, settings) : [];
}

export function registryNeeds(fields: OciRepositoryFields, settings: Settings): Need[] {
  const isOwnIdentity = fields.provider === 'aws' && fields.serviceAccountName;
  return [
    ...(isOwnIdentity
      ? need(true, 'OCIRepository spec.serviceAccountName', 'workload identity')
      : cloudLogin('OCIRepository', fields, settings)),
    ...signatureCheck(fields.verify, 'OCIRepository spec.verify'),
  ];
}

export function gitNeeds({ url, provider, serviceAccountName, include, verify }: GitRepositoryFields): Need[] {
  return [
    ...need(url.startsWith('ssh://'), 'GitRepository spec.url', 'SSH'),
    ...need(provider === 'aws' || provider === 'azure', 'GitRepository spec.provider', `${provider}`),
    ...need(serviceAccountName, 'GitRepository spec.serviceAccountName', 'workload identity'),
    ...need(include?.length, 'GitRepository spec.include', 'the inclusion of other repositories'),
    ...signatureCheck(verify, 'GitRepository spec.verify'),
  ];
}

/** As in Flux, a Secret wins over the provider. */
function cloudLogin(
  kind: string,
  { provider = 'generic', secretRef }: Pick<HelmRepositoryFields, 'provider' | 'secretRef'>,
  settings: Settings,
): Need[] {
  const field = `${kind} spec.provider`;
  if (secretRef || provider === 'generic') return [];
  if (provider !== 'aws') return need(true, field, provider);
  const flag = tenantFlagOf(settings);
  const refusal = `under ${flag} a tenant has no right to helmq's AWS identity: give the source a secretRef`;
  return flag ? [{ field, refusal, isAboutAccess: true }] : [];
}
