import { Api, type UiServices } from './api.ts';
import { Board } from './board.ts';
import { Refusal } from './guard.ts';
import { giveOrder, previewOrder } from './orders.ts';
import type { OrderRequest } from './protocol.ts';
import type { Source } from './source.ts';

/** Rejects if the releases cannot be listed. It keeps up with them until the signal fires. */
export async function openOneCluster(services: UiServices, label: string, signal: AbortSignal): Promise<Source> {
  const scoped = { ...services, kube: services.kube.scoped({ signal }) };
  const board = await Board.open(scoped, label, signal);
  const api = new Api(scoped, board);
  return {
    changesAfter: (cursor) => board.changesAfter(cursor),
    locate: (key) => ({ api, key }),
    nameOf: (id) => board.get(id)?.row.name,
    preview: (request) => previewOrder(board, withoutClusters(request)),
    give: (request) => giveOrder(board, withoutClusters(request)),
  };
}

/** An order that was meant for other clusters must not reach this one. */
function withoutClusters(request: OrderRequest): OrderRequest {
  if (request.all?.clusters) throw new Refusal(400, 'The request can name clusters only if the page shows several.');
  return request;
}
