import { parseManifest } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { asReleaseError } from '../../kube/api-failure.ts';
import { hasCode } from '../../kube/error.ts';
import { otherOperationEndsAt } from '../../release/decide/other-writer.ts';
import { identityOf, type KubeObject, refOf } from '../../release/object.ts';
import type { Reason } from '../../release/plan.ts';
import { counted, oneLine, shortened } from '../../util/text.ts';
import type { Inspection } from '../inspection.ts';
import { changeBetween } from '../preview/change.ts';
import { nextRevision } from '../preview/next-revision.ts';
import { previewPass, previewPlan } from '../preview/plan.ts';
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
  const [spec, context] = [await inspection.spec(), await inspection.context()];
  if (!context) throw new Error('a scan of releases needs a cluster');
  if (dialect.isSuspended(resource)) inspection.limits.add('nothing happens until the resource is resumed');
  const pass = await previewPass(inspection, context);
  const { number, status } = pass.observed.history?.entries.at(-1) ?? {};
  if (otherOperationEndsAt({ ...pass, now: Date.now() }, spec) !== undefined) {
    return { action: 'blocked', message: `revision ${number} is ${status}: helmq would wait for it to end` };
  }

  const plan = await previewPlan(inspection, context, pass);
  if (plan.next === 'adopt' || plan.next === 'keep') {
    const drift = spec.drift?.repair ? ', and drift from it is repaired' : '';
    return { action: 'adopt', message: `revision ${number} stays as it is${drift}` };
  }
  const chart = await inspection.chart();
  const stored = (await inspection.baseline())?.release;
  const changes = changesBetween(stored, (await nextRevision(inspection)).release, inspection);
  const wanted = `${chart.name} ${chart.version}`;
  const deployed = `${stored?.chart.metadata.name} ${stored?.chart.metadata.version}`;
  if (plan.next === 'reinstall')
    return { action: 'reinstall', message: `${deployed} would be uninstalled, and ${wanted} installed`, changes };
  if (inspection.action === 'install')
    return { action: 'install', message: `no revision is deployed: ${wanted} would be installed`, changes };

  const reasons: Record<Reason, string> = {
    asked: `revision ${number} was made from other inputs`,
    'not-deployed': `revision ${number} is ${status}`,
    'other-chart': `${deployed} is deployed, and the resource asks for ${wanted}`,
    'other-inputs': `revision ${number} has other values or chart files`,
    'other-patches': `revision ${number} may be patched differently`,
  };
  return {
    action: 'upgrade',
    message: `${reasons[plan.because]}: ${counted(changes.length, 'object')} would change`,
    changes,
  };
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
