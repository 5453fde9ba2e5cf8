import { hintFor } from '../failures/hint.ts';
import { shownHealth } from '../release/health.ts';
import type { ReleaseState } from '../release/state.ts';

/** What to do about a release that is deployed and unhealthy. */
export function healthHint(state: ReleaseState): string | undefined {
  const health = shownHealth(state);
  const [problem] = health?.status === 'Unhealthy' ? health.problems : [];
  if (!problem) return undefined;
  const { object, text } = problem;
  const next = 'helmq changes nothing for ill health alone';
  if (text.includes('does not exist')) {
    const repair = state.drift ? 'set drift to be repaired' : 'turn drift repair on';
    return `${repair}, or upgrade the release, to have the object made again; ${next}`;
  }
  const pod = object.kind === 'Pod' ? object.name : /\bPod ([a-z0-9.-]+): /.exec(text)?.[1];
  const where = object.namespace ? ` -n ${object.namespace}` : '';
  const look =
    pod && /exit code|CrashLoopBackOff/.test(text)
      ? `kubectl logs ${pod}${where} --all-containers shows why it ended`
      : `kubectl describe ${pod ? `pod ${pod}` : `${object.kind.toLowerCase()} ${object.name}`}${where} may say more`;
  return [hintFor(text), look, next].filter(Boolean).join('; ');
}
