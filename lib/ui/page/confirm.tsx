import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { OrderRequest, OrderResult } from '../protocol.ts';
import { type Proposal, verbs } from './actions.tsx';
import { about } from './cluster-names.tsx';
import { describeWaiting } from './holds.tsx';
import type { Live } from './live.tsx';
import { delayOf, outcomesOf } from './outcomes.tsx';
import { counted } from './parts.tsx';
import { andMore } from './selection.tsx';
import { useAnswer } from './server.tsx';
import { staleClusters, troubleOf } from './trouble.tsx';

interface Props {
  proposal: Proposal;
  live: Live;
  onConfirm: (request: OrderRequest) => void;
  onClose: () => void;
}

const effects = {
  pause:
    'helmq will not install, upgrade, repair or uninstall what is paused. A rollout under way ends, and a rollback still works.',
  resume: 'What is resumed follows its resource again, so whatever has waited is rolled out at once.',
  rollback:
    'The rollback runs its hooks and makes a new revision. A release then holds there until its chart or values change, or it is resumed.',
};

const durations = {
  '': 'Until it is resumed',
  '15m': '15 minutes',
  '1h': '1 hour',
  '4h': '4 hours',
  '12h': '12 hours',
  '24h': '1 day',
  '72h': '3 days',
};

const namesShown = 5;
// A second click or Enter that was meant for the button that opened this is no consent.
const openingMs = 600;

/** A rollback goes to the revisions that were shown, whatever has happened since. */
function agreedTo(request: OrderRequest, { steps }: OrderResult): OrderRequest {
  if (request.action !== 'rollback') return request;
  const revisions = Object.fromEntries(steps.flatMap(({ id, to }) => (to ? [[id, to]] : [])));
  return { ...request, ids: Object.keys(revisions), revisions };
}

/** Shows the server's own plan for an order, and asks for a reason. */
export function Confirm({ proposal: { subject, clusters, request }, live, onConfirm, onClose }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const body = useMemo(() => JSON.stringify(request), [request]);
  const stale = staleClusters(live);
  // A cluster that comes back must not get an order that the plan showed as leaving it out.
  const version = JSON.stringify(clusters.map((name) => stale.has(name)));
  const answer = useAnswer<OrderResult>({ path: '/api/plan', body, version });
  const { value: plan, fault } = answer.version === version ? answer : {};
  const [isOpening, setIsOpening] = useState(true);
  useLayoutEffect(() => {
    dialog.current?.showModal();
    setTimeout(() => setIsOpening(false), openingMs);
  }, []);
  const { action, all } = request;
  const { isStale, advice } = troubleOf(live) ?? {};
  const changed = plan?.steps.filter(({ effect }) => effect === 'change') ?? [];
  const isReady = plan && !isOpening && !isStale && changed.length + plan.wide.length > 0;
  const waiting =
    action === 'resume' ? changed.flatMap(({ id }) => live.rows?.get(id) ?? []).filter((row) => row.waiting) : [];
  const warning =
    fault ??
    (isStale
      ? advice
      : delayOf(
          live,
          clusters.filter((name) => !stale.has(name)),
        ));

  const submit = (form: HTMLFormElement): void => {
    if (!isReady) return;
    const { reason, duration } = Object.fromEntries(new FormData(form)) as Record<string, string>;
    onConfirm({ ...agreedTo(request, plan), reason: reason || undefined, duration: duration || undefined });
    dialog.current?.close();
  };

  return (
    <dialog ref={dialog} class="confirm" aria-labelledby="confirm" onClose={onClose}>
      <form
        onKeyDown={(event) => event.repeat && event.key === 'Enter' && event.preventDefault()}
        onSubmit={(event) => {
          event.preventDefault();
          submit(event.currentTarget);
        }}
      >
        <h2 id="confirm">
          {verbs[action]} {subject}?
        </h2>
        <p>
          {effects[action]}
          {all && action === 'pause' && ' Resources that are made later are paused too.'}
        </p>
        {plan ? <Plan plan={plan} /> : !fault && <p class="aside">Working out what would happen…</p>}
        {waiting.length > 0 && <p class="hint behind">{describeWaiting(waiting)}</p>}
        {warning && <p class="verdict warn">{warning}</p>}
        <label>
          Reason
          <input name="reason" maxLength={300} autocomplete="off" placeholder="For whoever looks next" autofocus />
        </label>
        {action === 'pause' && (
          <label>
            For how long
            <select name="duration">
              {Object.entries(durations).map(([value, text]) => (
                <option key={value} value={value}>
                  {text}
                </option>
              ))}
            </select>
          </label>
        )}
        <div class="buttons">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button class="primary" disabled={!isReady}>
            {verbs[action]}
            {changed.length > 1 && ` ${counted(changed.length, 'release')}`}
          </button>
        </div>
      </form>
    </dialog>
  );
}

function Plan({ plan }: { plan: OrderResult }): VNode {
  return (
    <ul class="plan" tabIndex={0} aria-label="What will happen">
      {plan.wide.map((line) => (
        <li key={line}>
          <b>{line}</b>
        </li>
      ))}
      {outcomesOf(plan).map(({ cluster, names, outcome, effect }) => (
        <li key={about(cluster, outcome)} class={effect}>
          <b>{about(cluster, andMore(names.slice(0, namesShown).join(', '), names.length - namesShown + 1))}</b>:{' '}
          {effect === 'change' && 'will be '}
          {outcome}
        </li>
      ))}
    </ul>
  );
}
