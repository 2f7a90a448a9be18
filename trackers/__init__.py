"""All that estimates: P_D, association, consensus, and one module a tracker."""
