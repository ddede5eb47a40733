// Command chokepoint administers Chokepoint, and runs it on a laptop.
package main

import "github.com/chokepoint-operator/chokepoint/internal/cli"

func main() { cli.Main("chokepoint") }
