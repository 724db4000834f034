apiVersion: v2
name: callgate
description: A tool-calling gateway, with vLLM embedded or upstream
type: application
version: 0.1.0
appVersion: "0.1.0"
