// Readiness by a resource's own CEL expressions, which take the place of the built-in rules for their kinds.
import { evaluate } from '../../cel/evaluate.ts';
import { failed, progressing, type Readiness, ready } from '../../kube/readiness.ts';
import { numberAt } from '../../kube/status-fields.ts';
import { groupOf, type KubeObject, type ObjectRef } from '../../release/object.ts';
import type { CustomCheck, StepPolicy } from '../../release/spec.ts';

type Checks = Pick<StepPolicy, 'timeoutMs' | 'customChecks'>;

const order = ['inProgress', 'failed', 'current'] as const;
const field = 'spec.healthCheckExprs';

/** A check for the kind wins over one for its whole group. */
export function checkFor({ customChecks = [] }: Checks, ref: Omit<ObjectRef, 'name'>): CustomCheck | undefined {
  const ofGroup = customChecks.filter(({ group }) => group === groupOf(ref.apiVersion));
  return ofGroup.find(({ kind }) => kind === ref.kind) ?? ofGroup.find(({ kind }) => !kind);
}

/** Judges those of the objects that have a check, all in one process. */
export async function judgeByChecks(
  policy: Checks,
  objects: KubeObject[],
  signal: AbortSignal,
): Promise<Map<KubeObject, Readiness>> {
  const judged = new Map<KubeObject, Readiness>();
  const asked = objects.flatMap((object) => {
    const check = checkFor(policy, object);
    if (!check) return [];
    const [observed, { generation }] = [numberAt(object, 'status', 'observedGeneration'), object.metadata];
    if (observed !== undefined && generation !== undefined && observed !== generation) {
      judged.set(object, progressing(`its controller has seen generation ${observed}, not yet ${generation}`));
      return [];
    }
    return { object, expressions: order.map((name) => check[name] ?? 'false') };
  });
  const questions = asked.map(({ object, expressions }) => ({ expressions, variables: object }));
  const answers = await evaluate(questions, field, signal);
  for (const [position, { object }] of asked.entries()) {
    const { index = -1, fault } = answers[position] ?? {};
    judged.set(object, readinessFrom(order[index], fault));
  }
  return judged;
}

function readinessFrom(name: (typeof order)[number] | undefined, fault?: string): Readiness {
  // A field that the expression needs may still be written.
  if (fault) return progressing(`${name} in ${field} cannot be evaluated: ${fault}`);
  if (name === 'current') return ready();
  return (name === 'failed' ? failed : progressing)(`${name ?? 'current'} in ${field} is ${name !== undefined}`);
}
