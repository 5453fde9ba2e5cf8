import { type Command, InvalidArgumentError } from 'commander';
import { parseDuration } from '../util/duration.ts';

export interface SelectionOptions {
  selector?: string;
  all?: boolean;
  allNamespaces?: boolean;
  dryRun?: boolean;
  reason?: string;
}

/** The arguments and flags of a command that changes releases. */
export function addSelection(command: Command, names = "the resource's NAME or KIND/NAME"): Command {
  return command
    .argument('[name...]', names)
    .option('-l, --selector <selector>', 'the releases whose resources have these labels')
    .option('--all', 'every release of the namespace')
    .option('-A, --all-namespaces', 'with -l or --all, those of every namespace')
    .option('--reason <text>', 'why, for the Event and for whoever looks next')
    .option('--dry-run', 'say what would be done, and change nothing');
}

const longestMs = 3650 * 86_400_000;

/** A Go duration above zero, which may start with days. */
export function period(text: string): number {
  const [, days = '0', rest] = /^(?:(\d+)d)?(.*)$/.exec(text) ?? [];
  const ms = Number(days) * 86_400_000 + (parseDuration(rest || '0') ?? NaN);
  if (ms > 0 && ms <= longestMs) return ms;
  throw new InvalidArgumentError('It must be a duration such as 30m, 12h or 3d, of at most ten years.');
}
