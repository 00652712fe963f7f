import { command } from "../../cli/command.ts";

export default command({ examples: [], run: () => Promise.reject(new Error("Not written yet")) });
