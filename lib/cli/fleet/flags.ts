import type { Command } from 'commander';
import { addFleetOptions } from '../fleet-options.ts';
import { period } from '../selection-options.ts';

export interface FleetFlags {
  clusterTimeout?: number;
}

export const defaultClusterTimeoutMs = 10_000;

/** The flags of a command that asks each cluster once, and ends. */
export function addFleetFlags(command: Command): Command {
  return addFleetOptions(command).option(
    '--cluster-timeout <duration>',
    `how long one of several clusters may leave a request unanswered (default: ${defaultClusterTimeoutMs / 1000}s)`,
    period,
  );
}
