import { apply } from './apply/apply.ts';
import type { Command, Outcome } from './commands.ts';
import { decide } from './decide/decide.ts';
import type { Pass } from './observation.ts';

/** All that the loop needs of the outside. */
export interface World {
  execute(command: Command, pass: Pass): Promise<Outcome>;
  now(): number;
}

/** One pass over one release. `decide` makes every choice, and `apply` makes every change to the state. */
export async function runLoop(start: Pass, world: World): Promise<Pass> {
  for (let pass = start; ;) {
    const command = decide(pass, world.now());
    if (!command) return pass;
    const outcome = await world.execute(command, pass);
    pass = apply(pass, command, outcome, world.now());
  }
}
