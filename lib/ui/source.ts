import type { Api } from './api.ts';
import type { FleetUpdate, OrderRequest, OrderResult, Update } from './protocol.ts';

/** What the server answers from: one cluster, or a fleet. IDs are those of the rows. */
export interface Source {
  changesAfter(cursor: number): Update | FleetUpdate;
  /** The `Api` of a release's cluster, and the release's key there. */
  locate(id: string): { api: Api; key: string };
  /** What a message calls a release, if there is one with this ID. */
  nameOf(id: string): string | undefined;
  preview(request: OrderRequest): Promise<OrderResult>;
  give(request: OrderRequest): Promise<OrderResult>;
}
