// The buttons that change something.
import { type ComponentChildren, createContext, type VNode } from 'preact';
import { useContext } from 'preact/hooks';
import type { OrderRequest, Row } from '../protocol.ts';
import { clustersOf, listed, within } from './cluster-names.tsx';
import { scopeName } from './holds.tsx';
import { Icon } from './parts.tsx';
import { subjectOf } from './selection.tsx';

/** An order that is yet to be confirmed. */
export interface Proposal {
  subject: string;
  /** Those that it is for. Empty on a page of one cluster. */
  clusters: string[];
  request: OrderRequest & { action: keyof typeof verbs };
}

export const verbs = { pause: 'Pause', resume: 'Resume', rollback: 'Roll back' };

export const Actions = createContext<{
  /** False while the page, or each of these clusters, is out of date. */
  canAct: (clusters: string[]) => boolean;
  propose: (proposal: Proposal) => void;
  redrive: (rows: Row[]) => void;
}>({ canAct: () => false, propose() {}, redrive() {} });

export function proposalFor(action: keyof typeof verbs, rows: Row[]): Proposal {
  return { subject: subjectOf(rows), clusters: clustersOf(rows), request: { action, ids: rows.map(({ id }) => id) } };
}

/** For all of a namespace, or else for whole clusters. */
export function wideProposal(action: 'pause' | 'resume', namespace: string | undefined, clusters: string[]): Proposal {
  const isFleet = clusters.length > 0;
  const subject = isFleet && !namespace ? `all of ${listed(clusters)}` : within(scopeName(namespace), clusters);
  return { subject, clusters, request: { action, all: { namespace, clusters: isFleet ? clusters : undefined } } };
}

interface ButtonProps {
  label?: string;
  children?: ComponentChildren;
}

export function OrderButton({ proposal, label, children }: ButtonProps & { proposal: Proposal }): VNode {
  const { canAct, propose } = useContext(Actions);
  const { action } = proposal.request;
  return (
    <button
      aria-label={label}
      aria-haspopup="dialog"
      aria-disabled={!canAct(proposal.clusters)}
      onClick={() => propose(proposal)}
    >
      <Icon name={action} /> {children ?? verbs[action]}
    </button>
  );
}

let lastClick: MouseEvent | undefined;

/** A click where the last one just was may land on a row that has moved there since. */
function isSecondClick(click: MouseEvent): boolean {
  const last = lastClick;
  // A key's click has no count, and no place.
  if (click.detail === 0) return false;
  lastClick = click;
  return !!last && click.timeStamp - last.timeStamp < 1500 && Math.hypot(click.x - last.x, click.y - last.y) < 12;
}

/** It is never `disabled`, which would take the focus from it and send the next key elsewhere. */
export function RedriveButton({ rows, label, children }: ButtonProps & { rows: Row[] }): VNode {
  const { canAct, redrive } = useContext(Actions);
  return (
    <button
      data-redrive
      aria-label={label}
      aria-disabled={!canAct(clustersOf(rows)) || rows.length === 0}
      onClick={(event) => !isSecondClick(event) && redrive(rows)}
    >
      <Icon name="redrive" /> {children}
    </button>
  );
}
