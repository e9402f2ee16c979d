"""One module for each workflow, holding its step table as WORKFLOW."""
