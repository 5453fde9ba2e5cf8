// Splits an order among the clusters that it names, and joins their results.
import { messageOf } from '../../failures/failure.ts';
import { wasRefused } from '../../kube/error.ts';
import { parseKey, shortName } from '../../release/key.ts';
import { noSuchRelease, Refusal } from '../guard.ts';
import { giveOrder, previewOrder } from '../orders.ts';
import type { OrderRequest, OrderResult } from '../protocol.ts';
import { fleetId, keyIn } from './ids.ts';
import type { Member } from './member.ts';

/** The clusters take their shares at the same time, and one that fails stops no other. */
export async function orderInFleet(members: Member[], request: OrderRequest, isPreview: boolean): Promise<OrderResult> {
  checkClusters(members, request);
  const results = await Promise.all(
    members.flatMap((member) => {
      const share = shareOf(member.name, request);
      return share ? orderIn(member, share, isPreview).then((result) => labelled(member.name, result)) : [];
    }),
  );
  const strays = [...new Set(request.ids)].filter((id) => members.every(({ name }) => keyIn(name, id) === undefined));
  return {
    steps: [refused({ ids: strays }, noSuchRelease), ...results].flatMap(({ steps }) => steps),
    wide: results.flatMap(({ wide }) => wide),
    warning: results.flatMap(({ warning }) => warning ?? []).join('\n') || undefined,
  };
}

/** No order reaches a cluster that it does not name. */
function checkClusters(members: Member[], { all }: OrderRequest): void {
  if (!all) return;
  if (!all.clusters?.length) throw new Refusal(400, 'The request must name its clusters.');
  const unknown = all.clusters.find((cluster) => !members.some(({ name }) => name === cluster));
  if (unknown !== undefined) throw new Refusal(400, `The page has no cluster "${unknown}".`);
}

/** The part of an order that is for one cluster, as a page of that cluster alone would send it. */
function shareOf(cluster: string, { all, ids = [], revisions = {}, ...rest }: OrderRequest): OrderRequest | undefined {
  if (all) return all.clusters?.includes(cluster) ? { ...rest, all: { namespace: all.namespace } } : undefined;
  const keys = [...new Set(ids)].flatMap((id) => keyIn(cluster, id) ?? []);
  if (keys.length === 0) return undefined;
  const own = keys.flatMap((key) => {
    const revision = revisions[fleetId(cluster, key)];
    return revision ? [[key, revision] as const] : [];
  });
  return { ...rest, ids: keys, revisions: Object.fromEntries(own) };
}

async function orderIn(
  { opened, vitals: { fault } }: Member,
  share: OrderRequest,
  isPreview: boolean,
): Promise<OrderResult> {
  if (!opened || fault) return refused(share, `left unchanged. ${fault ?? 'The cluster has not answered yet.'}`);
  try {
    return await (isPreview ? previewOrder : giveOrder)(opened.board, share);
  } catch (error) {
    const isCertain = isPreview || error instanceof Refusal || wasRefused(error);
    return refused(share, `${isCertain ? '' : 'may or may not have been changed: '}${messageOf(error)}`);
  }
}

function refused({ ids = [], all }: Pick<OrderRequest, 'ids' | 'all'>, outcome: string): OrderResult {
  const step = (id: string, name: string): OrderResult['steps'][number] => ({ id, name, outcome, effect: 'refused' });
  if (all)
    return { steps: [step('', all.namespace ? `the namespace ${all.namespace}` : 'the whole cluster')], wide: [] };
  const steps = ids.map((id) => {
    const key = parseKey(id);
    return step(id, key ? shortName(key) : id);
  });
  return { steps, wide: [] };
}

function labelled(cluster: string, { steps, wide, warning }: OrderResult): OrderResult {
  return {
    steps: steps.map((step) => ({ ...step, id: fleetId(cluster, step.id), cluster })),
    wide: wide.map((line) => `${cluster}: ${line}`),
    warning: warning && `${cluster}: ${warning}`,
  };
}
