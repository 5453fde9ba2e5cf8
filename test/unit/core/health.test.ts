import { decisions, entry, failure, history, revision, rollout } from '../../support/situations.ts';

const unchecked = { observed: { isHealthChecked: false, isSettled: true } };
const failedAt = (step: string, ...earlier: number[]) => ({
  state: {
    revisions: [revision(2, 'failed'), ...earlier.map((number) => revision(number, 'deployed'))],
    failure: failure({ step, revision: 2 }),
  },
  observed: { history: history(...earlier.map((number) => entry(number, 'deployed')), entry(2, 'failed')) },
});
const waitingAt = (step: string) => ({
  state: { rollout: rollout('upgrade', 2, { step }) },
  observed: { hasFailed: true, step: { hasFailed: true } },
});

decisions('the last look of a pass is at the health of', [
  ['the deployed revision', [unchecked], { do: 'check-health', revision: 1 }],
  ['a suspended release', [unchecked, { resource: { isSuspended: true } }], { do: 'check-health', revision: 1 }],
  ['an upgrade that failed after its apply', [unchecked, failedAt('wait', 1)], { do: 'check-health', revision: 2 }],
  ['the revision before one that applied nothing', [unchecked, failedAt('pre-hooks', 1)], { revision: 1 }],
  ['nothing, after an install that applied nothing', [unchecked, failedAt('pre-hooks')], { do: 'end' }],
  ['a rollout that has sent its objects', [unchecked, waitingAt('wait')], { do: 'check-health', revision: 2 }],
  ['nothing, while it is still sending them', [unchecked, waitingAt('apply')], { do: 'end' }],
]);
