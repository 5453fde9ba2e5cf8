import { parseManifest } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { asReleaseError } from '../../kube/api-failure.ts';
import { hasCode } from '../../kube/error.ts';
import { identityOf, type KubeObject, refOf } from '../../release/object.ts';
import { emptyState } from '../../release/state.ts';
import { oneLine, shortened } from '../../util/text.ts';
import { hasChart, hasSameInputs } from '../../rollout/adopt.ts';
import { decide } from '../../rollout/decide.ts';
import { needsReinstall } from '../../rollout/rename.ts';
import type { Inspection } from '../inspection.ts';
import { changeBetween } from '../preview/change.ts';
import { nextRevision } from '../preview/next-revision.ts';
import type { Takeover } from './report.ts';

type Outlook = Pick<Takeover, 'action' | 'message'> & Partial<Pick<Takeover, 'changes'>>;

/** What helmq's first pass over a release would do. Unlike a diff it compares manifests, so it needs no right to write. */
export async function takeoverOf(inspection: Inspection): Promise<Takeover> {
  const { action, message, changes = [] } = await outlook(inspection).catch(outlookAfter);
  const history = await inspection.history().catch(() => []);
  const text = shortened(oneLine(inspection.mask([message, ...inspection.limits].join('; '))), 2000);
  return { action, message: text, revision: history.at(-1)?.number ?? null, changes };
}

function outlookAfter(error: unknown): Outlook {
  const { kind, message } = asReleaseError(error);
  // These say more about who runs the scan, and where, than about the release.
  if (kind === 'Transient' || hasCode(error, 401, 403) || /is forbidden: User /.test(message))
    return { action: 'unknown', message };
  return { action: kind === 'Blocked' ? 'blocked' : 'fail', message };
}

async function outlook(inspection: Inspection): Promise<Outlook> {
  const { dialect, resource } = inspection.subject;
  const [spec, history] = [await inspection.spec(), await inspection.history()];
  if (dialect.isSuspended(resource)) inspection.limits.add('nothing happens until the resource is resumed');
  const digests = { inputs: '', chart: '', content: '' };
  const decision = decide({ state: emptyState(), spec, history, digests, insisted: false, now: Date.now() });
  if (decision.next === 'await-writer') {
    const { number, status } = decision.newest;
    return { action: 'blocked', message: `revision ${number} is ${status}: helmq would wait for it to end` };
  }

  const chart = await inspection.chart();
  const baseline = await inspection.baseline();
  const stored = baseline?.release;
  const installed = stored?.chart.metadata;
  const reinstalls = needsReinstall(spec, installed?.name, chart.name);
  const { release } = await nextRevision(inspection);
  const changes = changesBetween(stored, release, inspection);
  const wanted = `${chart.name} ${chart.version}`;
  if (!stored || inspection.action === 'install')
    return { action: 'install', message: `no revision is deployed: ${wanted} would be installed`, changes };

  const { version } = stored;
  const deployed = `${installed?.name} ${installed?.version}`;
  if (reinstalls)
    return { action: 'reinstall', message: `${deployed} would be uninstalled, and ${wanted} installed`, changes };
  const upgrade = (reason: string): Outlook => {
    const effect = `${changes.length} ${changes.length === 1 ? 'object' : 'objects'} would change`;
    return { action: 'upgrade', message: `${reason}: ${effect}`, changes };
  };
  if (decision.next !== 'deploy' || !decision.adopt)
    return upgrade(`revision ${history.at(-1)?.number} is ${history.at(-1)?.status}`);
  if (!hasChart(stored, chart)) return upgrade(`${deployed} is deployed, and the resource asks for ${wanted}`);
  if (!hasSameInputs(stored, release)) return upgrade(`revision ${version} has other values or chart files`);
  if (dialect.mayAdopt?.(resource, version) === false) return upgrade(`revision ${version} may be patched differently`);
  const drift = spec.drift?.repair ? ', and drift from it is repaired' : '';
  return { action: 'adopt', message: `revision ${version} stays as it is${drift}` };
}

function changesBetween(
  stored: HelmRelease | undefined,
  next: HelmRelease,
  inspection: Inspection,
): Takeover['changes'] {
  const objectsIn = (release?: HelmRelease): Map<string, KubeObject> =>
    new Map(parseManifest(release?.manifest ?? '').map(({ object }) => [identityOf(refOf(object)), object]));
  const [before, after] = [objectsIn(stored), objectsIn(next)];
  inspection.secrets.addObjects([...before.values()]);
  return [...new Set([...after.keys(), ...before.keys()])].flatMap((identity) => {
    const change = changeBetween({ before: before.get(identity), after: after.get(identity) }, inspection.mask);
    if (!change) return [];
    const { apiVersion, kind, namespace = null, name } = change.object;
    return { type: change.type, object: { apiVersion, kind, namespace, name }, paths: change.paths };
  });
}
