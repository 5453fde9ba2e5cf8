import { stringify } from 'yaml';
import { helmqBin, type Obj, run } from './cluster.ts';

export const yaml = (...objects: object[]) => objects.map((object) => stringify(object)).join('---\n');

export const kustomization = (fields: object) =>
  yaml({ apiVersion: 'kustomize.config.k8s.io/v1beta1', kind: 'Kustomization', ...fields });

export const fluxKustomization = (name: string, path: string, spec: object = {}): Obj => ({
  apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
  kind: 'Kustomization',
  metadata: { name, namespace: 'flux-system' },
  spec: { interval: '1h', path, prune: true, sourceRef: { kind: 'GitRepository', name: 'flux-system' }, ...spec },
});

/** `helmq diff --base`, with a cache of charts of its own and no cluster. */
export function diffBase(cache: string, ...args: string[]) {
  const env = { KUBECONFIG: '/nonexistent/kubeconfig', HELMQ_CACHE: cache };
  return run(process.execPath, [helmqBin, 'diff', '--base', ...args], env);
}
