// What the clusters of a command have answered. `ClusterView` is a shape of `-o json`: never rename or remove a field.
import { messageOf } from '../../failures/failure.ts';
import { hasCode, Unreachable } from '../../kube/error.ts';

export interface Fault {
  /** `Error` is any fault but a lack of connection or of an answer. */
  status: 'Unreachable' | 'Error';
  message: string;
  /** A write got no answer, so it may have been carried out. */
  isInDoubt?: boolean;
}

/** `cluster` is unset for a command on one cluster. */
export interface Answer<T> {
  cluster?: string;
  value?: T;
  fault?: Fault;
}

export interface ClusterView {
  name: string;
  status: 'Answered' | Fault['status'];
  fault: string | null;
}

/** A write has failed, and may have been carried out all the same. */
export class InDoubt extends Error {}

export const credentialsRefused = "the API server does not accept the kubeconfig's credentials";

export function faultOf(error: unknown): Fault {
  return {
    status: error instanceof Unreachable ? 'Unreachable' : 'Error',
    message: hasCode(error, 401) ? credentialsRefused : messageOf(error),
    isInDoubt: error instanceof InDoubt,
  };
}

export function isFleet(answers: Answer<unknown>[]): boolean {
  return answers.some(({ cluster }) => cluster !== undefined);
}

export function valuesOf<T>(answers: Answer<T>[]): T[] {
  return answers.flatMap(({ value }) => (value === undefined ? [] : [value]));
}

/** Undefined for a command on one cluster, whose output has no such list. */
export function clusterViews(answers: Answer<unknown>[]): ClusterView[] | undefined {
  if (!isFleet(answers)) return undefined;
  return answers.map(({ cluster = '', fault }) => ({
    name: cluster,
    status: fault?.status ?? 'Answered',
    fault: fault?.message ?? null,
  }));
}
