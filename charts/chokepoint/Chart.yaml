apiVersion: v2
name: chokepoint
description: Lets AI agents call MCP tools as the person they work for, and checks every call.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
home: https://github.com/chokepoint-operator/chokepoint
keywords: [mcp, agents, oauth, authorization]
