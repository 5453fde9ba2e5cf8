import { findCluster } from '../../../aws/cluster.ts';
import { look } from '../../../declared/look.ts';
import { titleOf } from '../../../declared/resource.ts';
import type { Progress, ReleaseStep } from '../../../declared/steps.ts';
import { declare, withdraw } from '../../../declared/write.ts';
import { messageOf } from '../../../failures/failure.ts';
import { isStaticFault } from '../../../kube/api-failure.ts';
import { unlessAborted } from '../../../sources/flights.ts';
import { initialise, needsInit } from '../../init.ts';
import { breakerOf } from '../../reach.ts';
import type { LambdaHost, LambdaMember } from '../host.ts';

const patienceMs = 30_000;

/** In a worker: one step for a release that is declared in CDK. It never throws. */
export async function takeStep(host: LambdaHost, step: ReleaseStep): Promise<Progress> {
  const signal = AbortSignal.timeout(patienceMs);
  try {
    const member = await host.member(step.cluster);
    if (member) return await unlessAborted(inCluster(host, member, step, signal), signal);
    const outcome = step.do === 'withdraw' ? 'done' : 'stalled';
    return { outcome, message: `${titleOf(step.target)} is in a cluster that the stack does not serve` };
  } catch (error) {
    const cause = signal.aborted ? 'the cluster gave no answer' : messageOf(error);
    return { outcome: isStaticFault(error) ? 'failed' : 'stalled', message: `${titleOf(step.target)}: ${cause}` };
  }
}

async function inCluster(
  host: LambdaHost,
  member: LambdaMember,
  step: ReleaseStep,
  signal: AbortSignal,
): Promise<Progress> {
  if (step.do === 'withdraw' && (await isGone(host, member))) {
    return { outcome: 'done', message: `the EKS cluster of ${titleOf(step.target)} no longer exists` };
  }
  // The looks of all clusters share a few invocations, so one that hangs must not use them up.
  const fault = step.do === 'look' && host.isFleet && (await breakerOf(member).fault());
  if (fault) throw new Error(fault);
  const shared = await member.services();
  const services = { ...shared, kube: shared.kube.scoped({ signal }) };
  if (step.do === 'look') return look(services, step.target, step.awaited);
  if (step.do === 'withdraw') return withdraw(services, step.target, step.request);
  if (await needsInit(services, signal)) await initialise(services, signal);
  return declare(services, step);
}

/** It asks AWS afresh, and so also throws if the role has lost the cluster. An uninstall that began then could not end. */
async function isGone({ isFleet }: LambdaHost, { entry: { cluster } }: LambdaMember): Promise<boolean> {
  try {
    await findCluster(cluster, isFleet);
    return false;
  } catch (error) {
    const { name } = (error as { cause?: Error }).cause ?? {};
    if ('eks' in cluster && name === 'ResourceNotFoundException') return true;
    throw error;
  }
}
