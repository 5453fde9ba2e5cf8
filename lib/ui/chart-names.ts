import { chartNamedBy } from '../dialects/chart-name.ts';
import { Inspection } from '../inspect/inspection.ts';
import { liveSubject } from '../inspect/subjects.ts';
import type { ReleaseRecord } from '../records/record.ts';
import type { UiServices } from './api.ts';

const readsAtOnce = 2;

/** Finds the charts of releases that failed before their first revision, which no record names. */
export class ChartNames {
  readonly #services: UiServices;
  readonly #onFound: (id: string) => void;
  readonly #known = new Map<string, { version: string; name?: string }>();
  readonly #wanted = new Map<string, ReleaseRecord>();
  #readers = 0;

  constructor(services: UiServices, onFound: (id: string) => void) {
    this.#services = services;
    this.#onFound = onFound;
  }

  /** What is known so far. It looks again when the resource has changed. */
  of(id: string, found: ReleaseRecord): string | undefined {
    const { revisions, failure, resource } = found.record.state;
    if (revisions.length > 0) return undefined;
    const known = this.#known.get(id);
    const version = `${resource?.uid} ${resource?.generation} ${failure?.step}`;
    if (failure && known?.version !== version) {
      this.#known.set(id, { ...known, version });
      this.#wanted.set(id, found);
      if (this.#readers < readsAtOnce) void this.#read();
    }
    return known?.name;
  }

  forget(id: string): void {
    this.#known.delete(id);
    this.#wanted.delete(id);
  }

  async #read(): Promise<void> {
    this.#readers++;
    for (const [id, found] of this.#wanted) {
      this.#wanted.delete(id);
      // A resource that cannot be read leaves the column empty.
      const name = await chartNameOf(this.#services, found).catch(() => undefined);
      const known = this.#known.get(id);
      if (!known || known.name === name) continue;
      known.name = name;
      this.#onFound(id);
    }
    this.#readers--;
  }
}

/** It downloads nothing. */
async function chartNameOf(services: UiServices, found: ReleaseRecord): Promise<string | undefined> {
  const subject = await liveSubject(services.kube, services.dialects, found);
  const named = chartNamedBy(subject.resource);
  if (named) return lastPartOf(named);
  const inspection = new Inspection(services, subject);
  const { origin } = (await inspection.spec()).chart;
  if (origin.type === 'inline' || origin.type === 'folder') return (await inspection.chart()).name;
  if (origin.type === 'artifact') return lastPartOf(origin.path ?? origin.folder);
  return lastPartOf(origin.type === 'repository' ? origin.chart : 'path' in origin ? origin.path : origin.url);
}

/** The rest of a URL may hold a password or a token. */
function lastPartOf(place: string): string | undefined {
  const path = place.includes('://') ? URL.parse(place)?.pathname : place;
  return path?.split('/').findLast(Boolean);
}
