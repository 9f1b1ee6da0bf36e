"""Runs MiniStack, with the status that AWS documents for an update's cleanup.

MiniStack sends a cleanup's Deletes while the stack is still UPDATE_IN_PROGRESS. On AWS that status
never sends one, so the function takes it for a late read.
"""

from ministack.app import main
from ministack.services import cloudformation
from ministack.services.cloudformation import stacks

delete_resource = stacks._delete_resource


def delete_in_cleanup(resource_type, physical_id, properties, stack_name, logical_id):
    stack = cloudformation._stacks.get(stack_name)
    if stack and stack["StackStatus"] == "UPDATE_IN_PROGRESS":
        status = stack["StackStatus"] = "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS"
        stack_id, kind = stack["StackId"], "AWS::CloudFormation::Stack"
        stacks._add_event(stack_id, stack_name, stack_name, kind, status, physical_id=stack_id)
    return delete_resource(resource_type, physical_id, properties, stack_name, logical_id)


if __name__ == "__main__":
    stacks._delete_resource = delete_in_cleanup
    main()
