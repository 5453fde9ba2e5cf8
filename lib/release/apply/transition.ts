import type { CommandName, CommandOf, ResultOf } from '../commands.ts';
import type { Observation, Situation } from '../observation.ts';
import type { ReleaseState } from '../state.ts';

/** The fields that a command's result changes. */
export interface Change {
  state?: Partial<ReleaseState>;
  observed?: Partial<Observation>;
}

export type Transition<N extends CommandName> = (
  before: Situation,
  command: CommandOf<N>,
  result: ResultOf<N>,
) => Change;

export type Transitions = { [N in CommandName]: Transition<N> };

/** Both changes, with the second's fields winning. */
export function merged(first: Change, second: Change): Change {
  return { state: { ...first.state, ...second.state }, observed: { ...first.observed, ...second.observed } };
}
