/** The exit code of a command whose `--timeout` has passed. */
export const timedOut = 2;
