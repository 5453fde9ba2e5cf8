import type { Rollout } from './state.ts';

/** What Helm stores about a hook, apart from its manifest. */
export interface HookInfo {
  name: string;
  kind: string;
  events?: string[];
  weight?: number;
  delete_policies?: string[];
}

/** `position` is the hook's place in the release's list of hooks. */
export type Positioned<T> = T & { position: number };

type DeletePolicy = 'before-hook-creation' | 'hook-succeeded' | 'hook-failed';

/** The `helm.sh/hook` event that a rollout's step runs. */
export function hookEvent({ action, step }: Pick<Rollout, 'action' | 'step'>): string {
  if (action === 'test') return 'test';
  return `${step === 'pre-hooks' ? 'pre' : 'post'}-${action === 'uninstall' ? 'delete' : action}`;
}

/** The hooks of one event, in the order in which Helm runs them. */
export function hooksFor<T extends HookInfo>(hooks: T[] | undefined, event: string, rollout: Rollout): Positioned<T>[] {
  const isWanted = ({ name }: HookInfo): boolean => {
    if (rollout.action !== 'test') return rollout.policy.hooks;
    const { include, exclude } = rollout.policy;
    return !exclude.includes(name) && (include.length === 0 || include.includes(name));
  };
  return (hooks ?? [])
    .flatMap((hook, position) => (hook.events?.includes(event) && isWanted(hook) ? { ...hook, position } : []))
    .sort((a, b) => (a.weight ?? 0) - (b.weight ?? 0) || Buffer.compare(Buffer.from(a.name), Buffer.from(b.name)));
}

export function deletePolicies(hook: HookInfo): string[] {
  return hook.delete_policies?.length ? hook.delete_policies : ['before-hook-creation'];
}

export function isDeletedAt(hook: HookInfo, policy: DeletePolicy): boolean {
  // Deleting a CRD would take all of its resources along.
  if (hook.kind === 'CustomResourceDefinition') return false;
  return deletePolicies(hook).includes(policy);
}

export function hasFailedHook({ hookRuns }: Rollout): boolean {
  return Object.values(hookRuns).some(({ phase }) => phase === 'Failed');
}
