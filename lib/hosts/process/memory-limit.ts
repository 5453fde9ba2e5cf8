import { totalmem } from 'node:os';
import { leastLimitMib, MemoryBudget, ownMemoryMib } from '../../helm/memory-budget.ts';
import { shareMemory, warnUnlessLimitsWork } from '../../helm/process.ts';
import type { Log } from '../../log/log.ts';
import type { Settings } from '../../settings/settings.ts';

/** Holds this process's renders to the given limit, or else to its container's, if it has one. */
export async function limitMemory(
  givenMib: number | undefined,
  concurrency: number,
  settings: Settings,
  log: Log,
): Promise<void> {
  if (givenMib && givenMib < leastLimitMib) throw new Error(`--memory-limit-mib: must be at least ${leastLimitMib}`);
  await warnUnlessLimitsWork(log);
  const limitMib = givenMib ?? containerLimitMib();
  if (!limitMib) return;
  // Beside each worker's render there may be a slow one.
  shareMemory(new MemoryBudget(limitMib, 2 * concurrency));
  const wantedMib = settings.renderMemoryMib + ownMemoryMib;
  if (limitMib < wantedMib) {
    log.warn(`a large chart may not render within ${limitMib} MiB: one render at its limit needs ${wantedMib}`);
  }
}

function containerLimitMib(): number | undefined {
  // With no limit, Node gives 0 or a huge number.
  const bytes = process.constrainedMemory();
  return bytes > 0 && bytes < totalmem() ? Math.floor(bytes / 2 ** 20) : undefined;
}
