// How far a declared release has got, in CloudFormation's terms.
import { declaredType } from '../dialects/declared.ts';
import { ownFinalizer } from '../dialects/dialect.ts';
import { waitsForHelmq } from '../dialects/dialects.ts';
import { type Failure, fullHint } from '../failures/failure.ts';
import type { Findings } from '../inspect/explanation.ts';
import { hasEnded, lookAt, progressOf, type Sighting, stateOf } from '../inspect/sighting.ts';
import { releaseView } from '../inspect/release-view.ts';
import { ownsCrd } from '../reconcile/references.ts';
import type { Services } from '../reconcile/services.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { RecordStore } from '../records/store.ts';
import type { ObjectMeta } from '../release/object.ts';
import { describeFailure } from '../release/verdict.ts';
import { inTime } from '../sources/flights.ts';
import { resourceOf, titleOf } from './resource.ts';
import type { Awaited, Progress, Target } from './steps.ts';

const tracingMs = 15_000;

export async function look(services: Services, target: Target, awaited: Awaited): Promise<Progress> {
  const records = new RecordStore(services.kube, services.settings.systemNamespace);
  const sighting = await lookAt(records, resourceOf(services, target));
  const { metadata, found } = sighting;
  const title = titleOf(target);
  if (awaited.until === 'gone') {
    const isHeld = metadata && metadata.uid === awaited.uid && waitsForHelmq(services.dialects, metadata);
    if (!isHeld) return { outcome: 'done', message: `${title} is deleted` };
  } else if (!metadata || metadata.deletionTimestamp) {
    return { outcome: 'failed', message: `${title} was deleted meanwhile` };
  } else if (await isAnothers(services, metadata)) {
    return { outcome: 'failed', message: `${title} is annotated so that helmq leaves it alone` };
  }
  if (!found || !hasEnded(sighting, false)) return unfinished(sighting, title, awaited);

  const view = releaseView(found);
  const { failure } = found.record.state;
  const state = stateOf(view);
  if (state === 'Ready') {
    return awaited.until === 'ready'
      ? { outcome: 'done', message: view.message }
      : unfinished(sighting, title, awaited);
  }
  if (!failure || state !== 'Failed') return { outcome: 'failed', message: `${title} is ${state}: ${view.message}` };
  const findings = awaited.until === 'ready' ? await traceCause(services, found) : { hint: fullHint(failure) };
  return { outcome: 'failed', message: reasonFor(title, failure, findings) };
}

async function isAnothers({ kube, dialects }: Services, metadata: ObjectMeta): Promise<boolean> {
  // Until helmq has taken its finalizer off, it still has work to do.
  if (metadata.finalizers?.includes(ownFinalizer)) return false;
  const dialect = dialects.find(({ type }) => type === declaredType);
  return !dialect?.manages(metadata, await ownsCrd(kube, declaredType));
}

function unfinished(sighting: Sighting, title: string, awaited: Awaited): Progress {
  const failure = sighting.found?.record.state.failure;
  if (failure?.kind === 'Blocked')
    return { outcome: 'stalled', message: `${title} is Blocked: ${describeFailure({ ...failure, next: undefined })}` };
  return { outcome: 'working', awaited, message: `${title}: ${progressOf(sighting)}` };
}

/** What `helmq explain` would add. A rollback is about to change the resource, and then it can no longer tell. */
async function traceCause(services: Services, found: ReleaseRecord): Promise<Partial<Findings> | undefined> {
  const { explainRelease } = await import('../inspect/explain.ts');
  const signal = AbortSignal.timeout(tracingMs);
  return inTime(explainRelease({ ...services, signal }, found, undefined), signal);
}

export function reasonFor(title: string, failure: Failure, { template, hint }: Partial<Findings> = {}): string {
  const { action = 'rollout', step } = failure;
  const place = template?.line ? ` | Template: ${template.file}:${template.line}` : '';
  // What helmq would do next does not hold once CloudFormation rolls back.
  const shown = { ...failure, cause: failure.cause + place, hint: hint ?? failure.hint, next: undefined };
  return `${title}: ${action} failed at the ${step} step: ${describeFailure(shown)}`;
}
